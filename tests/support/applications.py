"""Made-up applications, each a set of call sites. A site is a function from a random source to messages."""

import json
import uuid
from datetime import datetime, timedelta

ROOMS = ["kitchen", "hall", "office", "bedroom", "garage", "porch", "attic", "cellar", "study", "nursery"]
THINGS = ["lamp", "fan", "heater", "blind", "speaker", "socket"]
WORDS = (  # noqa: SIM905
    "river window quiet travel budget garden paint history recipe planet music winter letter market engine "
    "doctor holiday school bridge coffee camera forest museum ticket island jacket pillow rocket "
    "violin wallet"
).split()
CHAT = [
    "hi",
    "thanks!",
    "What is the capital of {w}?",
    "Can you tell me something about {w} {w}?",
    "Turn on the {r} light.",
    "turn off the {r} fan",
    "My {w} is broken. What should I do about the {w}?",
    "{s}",
    "{s} {s}",
    "{s}\n\n{s}",
]
PREAMBLE = "\n".join(
    f"You are careful with every {one} and never guess about the {other} of the household."
    for one in WORDS
    for other in WORDS[:3]
)
TASKS = {
    "classify": "Classify the request with one label.",
    "plan": "Write a plan of steps as JSON.",
    "code": "Write the Python code that carries it out.",
    "title": "Give the conversation a short title.",
}


def sentence(rng):
    return " ".join(rng.choices(WORDS, k=rng.randint(4, 14))).capitalize() + "."


def chat(rng):
    text = rng.choice(CHAT)
    while "{" in text:
        text = text.replace("{w}", rng.choice(WORDS), 1).replace("{r}", rng.choice(ROOMS), 1)
        text = text.replace("{s}", sentence(rng), 1)
    return text


def command(rng):
    """Few enough that each comes again and again."""
    return f"Turn on the {rng.choice(ROOMS[:4])} light."


def now(rng):
    return datetime(2026, 1, 1) + timedelta(seconds=rng.randrange(40_000_000))


def clock(rng):
    return f"It is now {now(rng):%A, %d %B %Y, %I:%M %p} {rng.choice(['CET', 'CEST'])}."


def token(rng):
    return str(uuid.UUID(int=rng.getrandbits(128)))


def devices(rng, shape="- {thing}.{room}_{thing} ({room} {thing}): {state}", joint="\n", least=0):
    pairs = rng.sample([(room, thing) for room in ROOMS for thing in THINGS], rng.randint(least, 50))
    return joint.join(
        shape.format(room=room, thing=thing, state=rng.choice(["on", "off", "idle", "21.5"]))
        for room, thing in pairs
    )


def as_json(rng, indent=None):
    listed = [{"name": f"{rng.choice(ROOMS)} {rng.choice(THINGS)}"} for _ in range(rng.randint(0, 150))]
    return json.dumps(listed, indent=indent)


def ask(system, user):
    return [*([{"role": "system", "content": system}] if system else []), {"role": "user", "content": user}]


def conversation(system):
    """Turns of one conversation follow each other, as they do in life."""

    def turn(rng):
        history = vars(rng).setdefault(f"history {system}", [])
        if rng.random() < 0.15:
            history.clear()
        history.append({"role": "user", "content": f"{sentence(rng)} {sentence(rng)}"})
        messages = ask(system, "")[:-1] + history
        history.append({"role": "assistant", "content": sentence(rng)})
        return messages

    return turn


def each_task(make):
    return {name: lambda rng, task=task: make(rng, task) for name, task in TASKS.items()}


def with_list(make):
    return each_task(lambda rng, task: ask(f"{task}\nDevices:\n{make(rng)}\nBe brief.", chat(rng)))


LARGE_LIST = "\n".join(f"- light.{room}_{n}: {room} light {n}" for room in ROOMS for n in range(200))

APPLICATIONS = {
    "clock and ids": each_task(
        lambda rng, task: ask(f"{clock(rng)} Session {token(rng)}.\n{task}\nSent {now(rng):%c}", chat(rng))
    ),
    "clock inside the instruction": each_task(
        lambda rng, task: ask(f"Today is {now(rng):%a, %b %d, %Y} and you must do this: {task}", chat(rng))
    ),
    "bulleted lists": with_list(devices),
    "bare lists": with_list(lambda rng: devices(rng, "{room} {thing} is {state}")),
    "settings lists": with_list(lambda rng: devices(rng, "{room} {thing}: {state}")),
    "wordy lists": with_list(lambda rng: devices(rng, "- The {thing} in the {room} belongs to the family.")),
    "lists in a line": with_list(lambda rng: devices(rng, "{room} {thing}", ", ")),
    "tables": with_list(lambda rng: devices(rng, "| {room} | {thing} | {state} |")),
    "CSV": with_list(lambda rng: devices(rng, "{room},{thing},{state}")),
    "YAML": with_list(lambda rng: devices(rng, "- name: {room} {thing}\n  state: {state}")),
    "JSON": with_list(as_json),
    "indented JSON": with_list(lambda rng: as_json(rng, 2)),
    "a list in the instruction's line": each_task(
        lambda rng, task: ask(
            f"{clock(rng)} Devices: {devices(rng, '{room} {thing}', ', ')}. {task}", chat(rng)
        )
    ),
    "JSON in the instruction's line": each_task(
        lambda rng, task: ask(f"You run a home. Devices: {as_json(rng)} {task}", chat(rng))
    ),
    "a shared preamble": each_task(lambda rng, task: ask(f"{clock(rng)}\n{PREAMBLE}\n{task}", chat(rng))),
    "a shared preamble in one line": each_task(
        lambda rng, task: ask(f"{' '.join(PREAMBLE.split())} {task} {' '.join(PREAMBLE.split())}", chat(rng))
    ),
    "a shared preamble and one input": each_task(lambda rng, task: ask(f"{PREAMBLE}\n{task}", "hello")),
    "a shared preamble and a bare role": {
        role: lambda rng, role=role: ask(f"{PREAMBLE}\nYou are the {role}", chat(rng))
        for role in ("planner", "critic", "coder")
    },
    "a shared preamble and a task's name": {
        task: lambda rng, task=task: ask(f"{PREAMBLE}\nTask: {task}", chat(rng)) for task in TASKS
    },
    "a shared preamble and rules": each_task(
        lambda rng, task: ask(f"{PREAMBLE}\nRules:\n- Never be rude to anyone.\n- {task}", chat(rng))
    ),
    "one prompt inside another": {
        "chat": lambda rng: ask(PREAMBLE, chat(rng)),
        "plan": lambda rng: ask(f"{PREAMBLE}\n{TASKS['plan']}", chat(rng)),
    },
    "a shared large list": each_task(
        lambda rng, task: ask(f"{clock(rng)}\n{LARGE_LIST}\n{task}\n{LARGE_LIST}", command(rng))
    ),
    "lone user messages": {
        **each_task(lambda rng, task: ask("", f"{task}\n\n{chat(rng)}")),
        "chat": lambda rng: ask("", chat(rng)),
    },
    "lone user messages in one line": {
        "summary": lambda rng: ask("", f"Summarise: {sentence(rng)}"),
        "french": lambda rng: ask("", f"Translate this to French: {chat(rng)}"),
        "mood": lambda rng: ask("", f'Is the review "{sentence(rng)}" positive or negative? Say one word.'),
        "poem": lambda rng: ask("", f"Write a short and cheerful poem for children about {sentence(rng)}"),
        "chat": lambda rng: ask("", chat(rng)),
    },
    "lone user messages that end in the instruction": each_task(
        lambda rng, task: ask("", f"{sentence(rng)}\n{sentence(rng)}\n\n{task} Use only the text above.")
    ),
    "lone user messages with a shared list": each_task(
        lambda rng, task: ask("", f"{clock(rng)}\nDevices:\n{devices(rng)}\n{task}\nRequest: {command(rng)}")
    ),
    "lone user messages with a shared preamble": each_task(
        lambda rng, task: ask("", f"{PREAMBLE}\n{task}\nRequest: {chat(rng)}")
    ),
    "lone user messages with only data in the slot": each_task(
        lambda rng, task: ask("", f"{task}\nTicket {token(rng)}\n{as_json(rng)}")
    ),
    "a generic system message": {
        **each_task(lambda rng, task: ask("You are a helpful assistant.", f"{task}\n{chat(rng)}")),
        "chat": conversation("You are a helpful assistant."),
    },
    "a shared system message": {
        **each_task(lambda rng, task: ask(PREAMBLE, f"{task}\n{chat(rng)}")),
        "chat": conversation(PREAMBLE),
    },
    "free-form chat": {
        "chat": lambda rng: ask("", chat(rng)),
        "assistant": lambda rng: ask(PREAMBLE, chat(rng)),
    },
    "conversations": {"chat": conversation(""), "assistant": conversation(PREAMBLE)},
    "repeated commands": each_task(
        lambda rng, task: ask(task, f"Request: {command(rng)}\nDevices:\n{devices(rng)}")
    ),
    "retrieved passages in the system message": each_task(
        lambda rng, task: ask(
            f"{task}\nContext:\n{sentence(rng)} {sentence(rng)}\n{sentence(rng)}", chat(rng)
        )
    ),
    "the request in the system message": each_task(
        lambda rng, task: ask(f"{PREAMBLE}\n{task}\nThe user said: {sentence(rng)}", "Go.")
    ),
    "a user's details": each_task(
        lambda rng, task: ask(f"{task}\nUser: {rng.choice(WORDS[:3])}\nRoom: {rng.choice(ROOMS)}", chat(rng))
    ),
    "a shared preamble and sets of labels": {
        labels: lambda rng, labels=labels: ask(f"{PREAMBLE}\nAnswer {labels}.", chat(rng))
        for labels in ("yes, no, or maybe", "happy, sad, or angry")
    },
    "Chinese": {
        name: lambda rng, task=task: ask(
            f"现在是{now(rng):%Y年%m月%d日} 星期{rng.choice('一二三四五六日')}。{task}", chat(rng)
        )
        for name, task in {"classify": "请判断用户的意图。", "plan": "请写出一个计划。"}.items()
    },
}
