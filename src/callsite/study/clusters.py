"""Which cases count as one piece of evidence."""

from collections.abc import Hashable, Iterable, Sequence

from callsite.core.case import Case


def find_clusters(cases: Sequence[Case], requests: Iterable[Hashable]) -> list[int]:
    """Cases that share a family or a request, directly or through others, are one piece of evidence."""
    leaders = list(range(len(cases)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]
            index = leaders[index]
        return index

    first: dict[Hashable, int] = {}
    for index, (case, request) in enumerate(zip(cases, requests, strict=True)):
        for link in (request, case.family) if case.family else (request,):
            leaders[leader(index)] = leader(first.setdefault(link, index))
    numbers: dict[int, int] = {}
    return [numbers.setdefault(leader(index), len(numbers)) for index in range(len(cases))]
