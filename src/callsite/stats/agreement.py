"""How far two raters agree."""

from collections.abc import Sequence


def agreement(pairs: Sequence[tuple[bool, bool]]) -> float | None:
    return sum(a == b for a, b in pairs) / len(pairs) if pairs else None


def cohen_kappa(pairs: Sequence[tuple[bool, bool]]) -> float | None:
    """Agreement beyond chance. None when both always gave the one same answer, so chance explains it all."""
    n, first, second = len(pairs), sum(a for a, _ in pairs), sum(b for _, b in pairs)
    by_chance = first * second + (n - first) * (n - second)
    if by_chance == n * n:
        return None
    return (n * sum(a == b for a, b in pairs) - by_chance) / (n * n - by_chance)
