"""How well a request's words fit one entity."""

from callsite.packs.home.actuator.language.orders import Target
from callsite.packs.home.actuator.language.vocabulary import vocabulary
from callsite.packs.home.actuator.language.words import Word, kind_term
from callsite.packs.home.actuator.profiles import POSSIBLE, SURE, Profile, describes

_OVERHEAD = frozenset({"light", "pendant", "chandelier", "spot", "downlight"})
_TITLED = ("scene", "script", "automation")
_AT_THE_FRONT = frozenset({"hallway", "entrance", "porch", "reception"})


def identity(profile: Profile, target: Target, said: set[str]) -> int:
    """How surely the request names the entity itself, and not something near it. 0 if it does not."""
    fit = _kind_fit(profile, target.kind, target) if target.kind else 0
    if profile.setting:
        return _setting_identity(profile, target, said, fit)
    if not target.kind:
        own = profile.own | {word.term for word in profile.names[0][:1] if word.sense.role == "filler"}
        return SURE if target.everything or any(word.term in own for word in target.required) else 0
    # A light that is called "Ceiling Fan" is the ceiling fan, though not just any fan.
    called_so = len(target.required) + len(target.rooms) > 1 and any(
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
        there = (only or target.loose or bool(profile.rooms)) and profile.rooms <= _AT_THE_FRONT
        return there and profile.nameless and "lock" in profile.kinds and "car" not in profile.kinds
    if word.term == "led":
        return "strip" in profile.kinds or "backlight" in profile.kinds
    # It may describe what is playing.
    is_media = target.kind in ("music", "player") and "player" not in (w.key for w in target.required)
    return is_media and not word.is_thing


def is_harmless(profile: Profile, word: Word, target: Target, *, alone: bool) -> bool:
    """Whether a word that the home does not say of the entity also says nothing against it.

    It may name another room, owner or device, so something else must already pick this one out: a word of
    its own name, or being `alone`, the only one of its kind where the request looks.
    """
    sense, words, heads = word.sense, target.required, vocabulary().heads
    later = words[words.index(word) + 1 :]
    anchors = [w for w in words if w.term in profile.own and not w.sense.kind and w.sense.number is None]
    if profile.setting or sense.kind:
        return False
    if not later:
        # The last word says what the thing is, which a plug with a name such as "Peloton" leaves open.
        coined = len(profile.names[0]) == 1 and profile.names[0][0].unknown and _is_named(profile, target)
        return _is_bare(profile) and (coined or (bool(anchors) and word.key in heads))
    if sense.name_class == "forms":
        has_form = any(each.sense.name_class == "forms" for each in profile.names[0])
        return (alone and profile.nameless) or (bool(anchors) and not has_form)
    if sense.name_class == "settings":
        # "The oscillating fan" and "the LED bulb", but not "the status light".
        is_indicator = word.term in ("led", "infrared") and word.key != "led"
        return bool(target.kind) and (alone or bool(anchors)) and not is_indicator
    if sense.name or sense.number is not None or word.at_home:
        return False
    if target.kind:
        return (
            bool(anchors)
            or sense.implies == target.kind
            or (alone and profile.nameless and bool(target.rooms))
        )
    # A home has many pumps and makers, but seldom two zappers.
    return any(anchor in later and anchor.key not in heads for anchor in anchors)


def _is_bare(profile: Profile) -> bool:
    """Whether it is a switch whose name does not say what kind of thing it powers."""
    return profile.kinds.keys() == {"plug"}


def _is_named(profile: Profile, target: Target) -> bool:
    """Whether a request says all that a thing is called: "Christmas Tree", for the Christmas tree lights."""
    own = [word for word in profile.names[0] if not (word.sense.role or word.sense.kind or word.sense.room)]
    if len(own) > 1 and own[-1].key in vocabulary().heads and own[0].unknown:
        own.pop()  # A soldering station is a soldering iron.
    words = [*target.required, *(target.hints if target.loose else ())]
    said = {each.term for word in words for each in (word, *word.parts())}
    return bool(own) and all(word.term in said for word in own)


def _setting_identity(profile: Profile, target: Target, said: set[str], fit: int) -> int:
    if not profile.own & said:
        # "The camera's light" can mean its status LED, where "the light" cannot.
        owners = (w for w in target.required if w.sense.kind not in (target.kind, "door", "gate"))
        owned = any(w.term in profile.terms and w.sense.name_class != "distinguishing" for w in owners)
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
    described = {other for other, fit in profile.kinds.items() if fit == SURE or name != "lamp"} - {"plug"}
    if not described <= set(kind.lineage):
        return 0
    if not profile.setting and profile.kinds:
        if (_is_bare(profile) or target.loose) and _is_named(profile, target):
            return POSSIBLE
        # A name that the lists lack may be a maker's. A television nearly always says what it is.
        usual = kind.assumed and name != "tv" and (target.rooms or "light" not in described)
        if target.loose and usual and described and not any(map(describes, profile.names[0])):
            return POSSIBLE
    # A media player that nothing describes further may be the television.
    if not (profile.nameless and described):
        return 0
    # But whoever called a light "Hall Light" would not ask for the chandelier.
    undescribed = bool(target.rooms) and not any(word.key == kind.lineage[-1] for word in profile.names[0])
    return POSSIBLE if kind.assumed or undescribed or (name == "extractor" and target.rooms) else 0


def _may_be_fitting(profile: Profile, word: Word, target: Target) -> bool:
    """A room's light is on its ceiling, and its lamp or its fan may be anywhere."""
    usual = vocabulary().fitted.get(word.term) in profile.rooms
    if profile.setting or not (profile.nameless and (target.rooms or (usual and target.loose))):
        return False
    if "light" not in profile.kinds:
        return target.kind == "fan" and "extractor" not in profile.kinds
    if word.term == "ceiling":
        return all(kind in _OVERHEAD or fit < SURE for kind, fit in profile.kinds.items())
    if "strip" in profile.kinds and word.term in vocabulary().kinds["strip"].fittings:
        return True
    return target.kind != "light" and target.kind in profile.kinds
