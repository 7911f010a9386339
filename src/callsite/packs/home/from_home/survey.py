"""What a home can and cannot be asked for, beyond doubt. Whatever is in doubt gets no case."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from callsite.packs.home.from_home.things import Thing, find_things, name_of
from callsite.packs.home.from_home.vocabulary import FILLER, KINDS, ROOMS, Absent, Kind, rank, words
from callsite.packs.home.home import Home

_LIGHT = next(kind for kind in KINDS if kind.domain == "light")
_KIND_WORDS = frozenset().union(*(kind.words for kind in KINDS))
_KNOWN_WORDS = _KIND_WORDS.union(*ROOMS.values(), words("room", *FILLER["units"])) - {"tv"}


class Survey:
    def __init__(self, home: Home) -> None:
        self.things = [thing for thing in find_things(home.entities) if not thing.is_setting]
        self.targets = [thing for thing in self.things if thing.kind and not thing.looks_like_setting]
        self._may_be = {kind: [thing for thing in self.things if thing.may_be(kind)] for kind in KINDS}
        self._plugs = [t for t in self.things if t.domain == "switch" and not t.looks_like_setting]
        self._domains = {entity.domain for entity in home.entities}
        described = (
            words(e.entity_id.partition(".")[2], e.name, e.area, e.device, *e.aliases) for e in home.entities
        )
        self._words: frozenset[str] = frozenset().union(*described)
        self._answering: dict[str, set[Thing]] = defaultdict(set)
        for thing in self.things:
            for word in thing.answers_to:
                self._answering[word].add(thing)
        areas = {entity.area for entity in home.entities if entity.area}
        self.rooms = sorted(areas) or sorted(filter(None, {self.room_of(thing) for thing in self.targets}))
        # In another language, "the attic" may be there under a word that we do not know.
        names = [words(area) for area in areas] or [thing.named for thing in self.targets]
        self.in_english = 2 * sum(bool(name & _KNOWN_WORDS) for name in names) >= len(names)

    @staticmethod
    def room_of(thing: Thing) -> str | None:
        return thing.first.area or next((room for room in ROOMS if words(room) <= thing.named), None)

    def phrase(self, thing: Thing) -> str | None:
        """A way to name the thing that fits nothing else."""
        phrases = [phrase for phrase in self._phrases(thing) if self.only_fits(phrase, thing)]
        # Nobody asks for a model number where plain words will do.
        return min(phrases, key=lambda p: (any(c.isdigit() for c in p), rank(p)), default=None)

    def _phrases(self, thing: Thing) -> Iterator[str]:
        assert thing.kind
        area = thing.first.area
        own = frozenset().union(*(kind.words for kind in KINDS if kind.domain == thing.domain))
        for name in (name_of(thing.first), *thing.first.aliases):
            said = words(name)
            plain_switch = thing.domain == "switch" and not said <= words(area, self.room_of(thing))
            name = name if said & own or plain_switch else f"{name} {thing.kind.noun}"
            if said:
                yield the(name)
            if said and area and not words(area) & said and thing.domain != "scene":
                yield f"{the(name)} in {the(area)}"
        if area and thing.domain not in ("switch", "scene") and thing.kind.noun != "cover":
            yield in_room(area, thing.kind)

    def only_fits(self, phrase: str, thing: Thing) -> bool:
        fitting = set.intersection(*(self._answering.get(word, set()) for word in words(phrase)))
        return thing in fitting and not any(_rivals(thing, other) for other in fitting - {thing})

    def lights_in(self, room: str) -> list[Thing]:
        """All the room's lights, or none if anything else might be taken for one of them."""
        lights = []
        said = words(room)
        for thing in self._may_be[_LIGHT]:
            if thing.domain not in ("light", "switch", "group"):
                continue
            if self.room_of(thing) == room:
                if (
                    thing.domain != "light"
                    or thing.looks_like_setting
                    or thing.first.attributes.get("entity_id")
                ):
                    return []
                lights.append(thing)
            elif said <= thing.described or (not thing.first.area and _near(thing, room)):
                return []
        return lights

    def has_room(self, room: str) -> bool:
        return words(room) <= self._words or bool(_other_words(room) & self._words)

    def lacks(self, room: str, kind: Kind) -> bool:
        """Whether the room surely has nothing of this kind."""
        if not self.in_english and room not in self.rooms:
            return kind.domain not in self._domains and not kind.powered
        room_exists = self.has_room(room)
        for thing in self._may_be[kind]:
            # A thing with no room may be in any room that the home has, and "the TV" in any at all.
            roaming = not thing.is_placed and (room_exists or thing.named <= _KIND_WORDS)
            if roaming or _near(thing, room):
                return False
        return not kind.powered or not any(_near(plug, room) for plug in self._plugs)

    def has_no(self, absent: Absent) -> bool:
        if absent.unless in self._domains or not (self.in_english or absent.unless):
            return False
        return not any(trace in word for trace in absent.traces for word in self._words)


def the(name: str) -> str:
    """The name as part of a sentence. Acronyms and model numbers keep their capitals."""
    text = " ".join(word.lower() if word.istitle() and word.isalpha() else word for word in name.split())
    return text if text.startswith(("the ", "my ", "our ")) else f"the {text}"


def in_room(room: str, kind: Kind) -> str:
    return f"{the(room)} {kind.noun}"


def _rivals(thing: Thing, other: Thing) -> bool:
    """Whether one request could be meant for both. A plug can power anything."""
    if other.domain == thing.domain:
        return thing.looks_like_setting or not other.looks_like_setting
    if thing.domain == "switch":
        return other.domain not in ("lock", "cover", "number", "select", "text", "button")
    return other.domain in ("switch", "group") and not other.looks_like_setting and thing.domain != "lock"


def _other_words(room: str) -> frozenset[str]:
    return frozenset().union(*(others for others in ROOMS.values() if others & words(room)))


@lru_cache(maxsize=1024)
def _clues(room: str) -> frozenset[str]:
    return (words(room) - {"room"} or words(room)) | _other_words(room)


def _near(thing: Thing, room: str) -> bool:
    """Whether the thing might be in the room."""
    return thing.first.area == room or bool(_clues(room) & thing.described)
