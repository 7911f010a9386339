"""A home's own areas, such as "Server Room" or "Sam's Bedroom", as rooms beside the usual ones."""

from collections.abc import Iterable, Sequence

from callsite.packs.home.actuator.language.vocabulary import Sense
from callsite.packs.home.actuator.language.words import Word, keys_of, name_words


class Places:
    def __init__(self, areas: Iterable[str | None]) -> None:
        self._rooms: dict[tuple[str, ...], str] = {}
        named = [name_words(area) for area in sorted(set(filter(None, areas)))]
        own = [
            words
            for words in named
            if len(words) > 1 or any(not (w.sense.room or w.sense.kind) for w in words)
        ]
        for words in own:
            self._rooms[keys_of(words)] = " ".join(keys_of(words))
        for words in own:
            # People say "Sam's room" and "Sam's bedroom" for either.
            if len(words) > 1 and words[-1].key in ("room", "bedroom") and words[0].unknown:
                for last in ("room", "bedroom"):
                    self._rooms.setdefault((*keys_of(words[:-1]), last), self._rooms[keys_of(words)])
        self._lengths = sorted({len(keys) for keys in self._rooms}, reverse=True)

    def join(self, words: Sequence[Word]) -> list[Word]:
        """The words, with each area's name made one word."""
        keys, joined, start = keys_of(words), [], 0
        while start < len(words):
            length = next((n for n in self._lengths if keys[start : start + n] in self._rooms), 0)
            if length:
                room = self._rooms[keys[start : start + length]]
                text = " ".join(word.text for word in words[start : start + length])
                joined.append(Word(text, room, Sense(room=room)))
            else:
                joined.append(words[start])
            start += length or 1
        return joined

    def rooms_in(self, words: Sequence[Word]) -> set[str]:
        """ "Open Office" is itself, and also an office."""
        return {word.sense.room for word in (*words, *self.join(words)) if word.sense.room}
