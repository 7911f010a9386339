"""Finding the profiles that share a word with a request, without looking at the others."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from callsite.packs.home.actuator.language.words import kind_term
from callsite.packs.home.actuator.profiles import Profile


class Index:
    def __init__(self, profiles: Sequence[Profile]) -> None:
        self._profiles = profiles
        self._places: dict[str, list[int]] = defaultdict(list)
        for place, profile in enumerate(profiles):
            for term in {*profile.terms, *profile.own, *map(kind_term, profile.kinds)}:
                self._places[term].append(place)

    def with_any(self, terms: Iterable[str], kinds: Iterable[str]) -> list[Profile]:
        """In the home's own order."""
        found = (self._places.get(term, ()) for term in (*terms, *map(kind_term, kinds)))
        return [self._profiles[place] for place in sorted(set().union(*found))]
