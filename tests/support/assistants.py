"""Made-up applications whose material comes back again and again, or whose task stands in a list."""

import json
import random

from tests.support.applications import PREAMBLE, WORDS, ask, sentence
from tests.support.frameworks import JOBS, each_job, question

GENERIC = "You are a helpful assistant."
_FIXED = random.Random(0)
LIBRARY = [" ".join(sentence(_FIXED) for _ in range(4)) for _ in range(10)]
NOTES = [sentence(_FIXED) for _ in range(200)]
SHOTS = [f"{sentence(_FIXED)} => {word}" for word in WORDS[:9]]


def passages(rng, number=3, joint="\n\n"):
    return joint.join(rng.sample(LIBRARY, number))


def calls_so_far(rng, job):
    vars(rng)[job] = vars(rng).get(job, 0) + 1
    return vars(rng)[job]


def lasting(rng, job, calls):
    """Text that stays for so many calls in a row."""
    own = random.Random(calls_so_far(rng, job) // calls)
    return " ".join(sentence(own) for _ in range(5))


def step(rng, job):
    """Each request takes four steps, under a prompt that was made for it."""
    request, steps = divmod(calls_so_far(rng, job), 4)
    own = random.Random(f"{job} {request}")
    results = [{"role": "assistant"}, {"role": "tool", "content": "Done."}] * steps
    return [*ask(f"{job} {sentence(own)} {sentence(own)}", question(own)), *results]


def listed(lead, lists):
    return {
        name: lambda rng, lines=lines: ask(f"{lead}\n{lines}", question(rng)) for name, lines in lists.items()
    }


ASSISTANTS = {
    "a small library": each_job(lambda rng, job: ask(f"{job}\n\nContext:\n{passages(rng)}", question(rng))),
    "a small library with no label": each_job(
        lambda rng, job: ask(f"{PREAMBLE}\n{job}\n\n{passages(rng)}", question(rng))
    ),
    "one passage at a time": each_job(
        lambda rng, job: ask(f"{job}\n## Document\n\n{passages(rng, 1)}", question(rng))
    ),
    "the task straight after the passages": each_job(
        lambda rng, job: ask(f"You work for a shop.\nSources:\n{passages(rng, 2, ' ')}\n{job}", question(rng))
    ),
    "the task as the context": each_job(
        lambda rng, job: ask(f"You work for a shop.\nContext: {job}\n\nBe polite.", question(rng))
    ),
    "passages that are often missing": each_job(
        lambda rng, job: ask(
            f"You work for a shop.\nContext: {passages(rng, rng.randint(0, 1))}\n{job}", question(rng)
        )
    ),
    "passages in the user message": {
        **each_job(lambda rng, job: ask(GENERIC, f"<context>\n{passages(rng, 2)}\n</context>\n{job}")),
        "chat": lambda rng: ask(GENERIC, sentence(rng)),
    },
    "a memory that grows": each_job(
        lambda rng, job: ask(
            f"{job}\nWhat you remember about the user:\n"
            + "\n".join(NOTES[: 1 + calls_so_far(rng, job) // 3]),
            question(rng),
        )
    ),
    "a summary for each conversation": each_job(
        lambda rng, job: ask(f"{job}\nConversation summary: {lasting(rng, job, 4)}", question(rng))
    ),
    "passages as a second system message": each_job(
        lambda rng, job: [{"role": "system", "content": job}, *ask(passages(rng), question(rng))]
    ),
    "a tool loop under what was found for it": each_job(step),
    "examples from a small pool": each_job(
        lambda rng, job: ask(f"{job}\nExamples:\n" + "\n".join(rng.sample(SHOTS, 3)), question(rng))
    ),
    "fixed examples before the task": each_job(
        lambda rng, job: ask("You work for a shop.\nExamples:\n" + "\n".join([*SHOTS, job]), question(rng))
    ),
    "examples and no system message": {
        name: lambda rng, first=first, name=name: [
            *ask("", first),
            {"role": "assistant", "content": name},
            *ask("", sentence(rng)),
        ]
        for name, first in {"positive": "What a lovely camera", "merci": "thank you so much"}.items()
    },
    "several tasks for each document": each_job(
        lambda rng, job: ask(GENERIC, f"{lasting(rng, job, 1)}\n\n{job}")
    ),
    "short rules": listed(
        "Keep to these rules:",
        {"sort": "- One word\n- Name the team", "reply": "- Be warm\n- Offer a voucher"},
    ),
    "sets of labels": listed(
        "Put the message in one of these categories:",
        {"team": "1. sales\n2. repairs\n3. other", "mood": "1. calm\n2. upset\n3. other"},
    ),
    "shapes of JSON": listed(
        "Extract what you can. Answer in this format:",
        {"who": '```json\n{"name": "", "city": ""}\n```', "what": '{\n  "item": "",\n  "count": 0\n}'},
    ),
    "a few inventories in turn": each_job(
        lambda rng, job: ask(
            f"{job}\nDevices:\n" + rng.choice(["- hall lamp\n- attic fan", "- porch heater\n- study blind"]),
            question(rng),
        )
    ),
    "records with a role": {
        "triage": lambda rng: ask(
            JOBS["triage"], json.dumps({"role": rng.choice(["buyer", "seller"]), "text": question(rng)})
        )
    },
    "a short system message and set phrases": {
        "mood": lambda rng: ask("Name the mood.", f"{rng.choice([*NOTES[:2], '', ''])} {sentence(rng)}"),
    },
}
