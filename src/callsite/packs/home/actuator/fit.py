"""How well a request's words fit one entity."""

from callsite.packs.home.actuator.language.orders import Target
from callsite.packs.home.actuator.language.vocabulary import vocabulary
from callsite.packs.home.actuator.language.words import Word, kind_term
from callsite.packs.home.actuator.profiles import POSSIBLE, SURE, Profile

_OVERHEAD = frozenset({"light", "pendant", "chandelier", "spot", "downlight"})
_TITLED = ("scene", "script", "automation")
_AT_THE_FRONT = frozenset({"hallway", "entrance", "porch", "reception"})


def identity(profile: Profile, target: Target, said: set[str]) -> int:
    """How surely the request names the entity itself, and not something near it. 0 if it does not."""
    fit = _kind_fit(profile, target.kind, target) if target.kind else 0
    if profile.setting:
        return _setting_identity(profile, target, said, fit)
    if not target.kind:
        return SURE if target.everything or any(word.term in profile.own for word in target.required) else 0
    # A light that is called "Ceiling Fan" is the ceiling fan, though not just any fan.
    called_so = len(target.required) > 1 and any(
        name[-1].sense.kind == target.kind for name in profile.names if name
    )
    return fit or (POSSIBLE if called_so else 0)


def is_true_of(profile: Profile, word: Word, target: Target, *, only: bool) -> bool:
    """Whether a word may describe the entity. `only` says that the home has no other device of the kind."""
    if word.term in profile.terms or word.term == "power":
        return True
    known = vocabulary()
    usual = [known.kinds[kind].tends for kind in profile.kinds] + [
        known.holds.get(r, ()) for r in profile.rooms
    ]
    if not profile.setting and any({word.term, word.key} & set(words) for words in usual):
        return word.sense.name_class != "fittings" or bool(target.rooms) or "light" not in profile.kinds
    if word.sense.kind:
        return bool(_kind_fit(profile, word.sense.kind, target))
    if word.sense.name_class == "fittings":
        return _may_be_fitting(profile, word, target)
    if word.term == "front":
        there = (only or bool(profile.rooms)) and profile.rooms <= _AT_THE_FRONT
        return there and profile.nameless and "lock" in profile.kinds
    if word.term == "led":
        return "strip" in profile.kinds or "backlight" in profile.kinds
    if (
        target.kind in ("music", "player")
        and not word.is_thing
        and "player" not in (w.key for w in target.required)
    ):
        return True  # It describes what is playing.
    # Where a known name has already picked the device out, a word that is not known is taken as harmless.
    picked = any(other.term in profile.own and not other.sense.kind for other in target.required)
    return not word.is_thing and word.sense.number is None and picked and target.kind in profile.kinds


def _setting_identity(profile: Profile, target: Target, said: set[str], fit: int) -> int:
    if not profile.own & said:
        # "The camera's light" can mean its status LED, where "the light" cannot.
        owned = any(word.sense.kind != target.kind and word.term in profile.terms for word in target.required)
        return POSSIBLE if owned and target.kind == "light" and "led" in profile.own else 0
    if not fit and profile.own & said == {kind_term(target.kind or "")} and profile.entity.domain in _TITLED:
        return 0  # A scene that is called "Party Lights" is not just any light.
    return fit or (POSSIBLE if not target.kind or kind_term(target.kind) in profile.terms else 0)


def _kind_fit(profile: Profile, name: str, target: Target) -> int:
    if name in profile.kinds:
        return profile.kinds[name]
    kind = vocabulary().kinds[name]
    if kind.near & profile.kinds.keys() or (name == "light" and profile.setting and "led" in profile.own):
        return POSSIBLE
    if profile.kinds.keys() == {"plug"} and not profile.setting:
        # A plug that is called "Christmas Tree" may be the Christmas tree lights.
        own = {
            word.term
            for word in profile.names[0]
            if not (word.sense.role or word.sense.kind or word.sense.room)
        }
        return POSSIBLE if own and own <= {word.term for word in target.required} else 0
    # A media player that nothing describes further may be the television.
    described = {other for other, fit in profile.kinds.items() if fit == SURE or name != "lamp"}
    if not (profile.nameless and described and described <= set(kind.lineage)):
        return 0
    # But whoever called a light "Hall Light" would not ask for the chandelier.
    undescribed = bool(target.rooms) and not any(word.key == kind.lineage[-1] for word in profile.names[0])
    return POSSIBLE if kind.assumed or undescribed or (name == "extractor" and target.rooms) else 0


def _may_be_fitting(profile: Profile, word: Word, target: Target) -> bool:
    """A room's light is on its ceiling, and its lamp or its fan may be anywhere."""
    if profile.setting or not (profile.nameless and target.rooms):
        return False
    if "light" not in profile.kinds:
        return target.kind == "fan" and "extractor" not in profile.kinds
    if word.term == "ceiling":
        return all(kind in _OVERHEAD or fit < SURE for kind, fit in profile.kinds.items())
    return target.kind != "light" and target.kind in profile.kinds
