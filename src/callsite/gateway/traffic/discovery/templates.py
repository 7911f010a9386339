"""What is constant in a site's prompts, and finding the site that a prompt belongs to."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b

from callsite.gateway.traffic.discovery.pieces import ITEM, is_instruction, weight
from callsite.gateway.traffic.discovery.sketch import Sketch

FREE_FORM = "free-form"
"""The site of calls with no system message, no tools and no template."""


@dataclass(frozen=True)
class Template:
    constant: frozenset[int]
    has_slot: bool = False
    """Whether its system message holds sentences that change."""
    evidence: int = 1
    """How many different calls it was learned from."""

    @cached_property
    def _items(self) -> frozenset[int]:
        return frozenset(each for each in self.constant if each & ITEM)

    @cached_property
    def _required(self) -> frozenset[int]:
        return self.constant - self._items

    @cached_property
    def _instructions(self) -> int:
        return sum(map(is_instruction, self.constant))

    def fits(self, sketch: Sketch, pieces: set[int]) -> bool:
        if not (self.has_slot or len(sketch.instructions) == self._instructions):
            return False
        # A list may grow or shrink. One whose lasting items were replaced may be another site's rules.
        return self._required <= pieces and (
            self._items <= pieces or not any(each & ITEM for each in pieces - self._items)
        )


@dataclass(frozen=True)
class Found:
    id: str
    template: Template
    name: str | None = None
    """Given by the user. A named site's template is no longer revised."""

    @property
    def label(self) -> str:
        return self.name or self.id


class Matcher:
    """Never changed once made, so one thread may match while another learns."""

    def __init__(self, sites: Iterable[Found] = ()) -> None:
        self.sites = {site.id: site for site in sites}

    def match(self, sketch: Sketch) -> tuple[Found | None, bool]:
        """The closest site whose template fits, and whether no other has as good a claim."""
        pieces = set(sketch.pieces)
        fitting = [site for site in self.sites.values() if site.template.fits(sketch, pieces)]
        if len(fitting) < 2:
            return (fitting[0], True) if fitting else (None, False)
        shared = {site.id: site.template.constant & pieces for site in fitting}
        closest = [site for site in fitting if not any(shared[site.id] < other for other in shared.values())]
        closest = [site for site in closest if site.name] or closest
        best = max(closest, key=lambda site: (weight(shared[site.id]), site.template.evidence))
        return best, all(site.label == best.label for site in closest)

    def new_id(self, constant: frozenset[int], taken: Iterable[str] = ()) -> str:
        """From the template, so that the same application gets the same names anywhere."""
        if not constant:
            return FREE_FORM
        digest = blake2b(repr(sorted(constant)).encode(), digest_size=3)
        while (made := f"site-{digest.hexdigest()}") in self.sites or made in taken:
            digest.update(b"+")
        return made
