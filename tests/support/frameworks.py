"""Made-up applications in the manner of common agent frameworks, with input in natural language."""

import json

from tests.support.applications import ROOMS, WORDS, ask, clock, now, token

NAMES = [
    "Ada Okoye",
    "Bram de Wit",
    "Chen Li",
    "Dara Singh",
    "Elif Kaya",
    "Femi Ade",
    "Greta Lind",
    "Hugo Paz",
]
CITIES = ["Lisbon", "Osaka", "Nairobi", "Quito", "Oslo", "Perth", "New York", "Cape Town"]
QUESTIONS = [
    "Where is my {w}? I ordered it last week.",
    "Can I get a refund for the {w}?",
    "The {w} arrived broken and I am very unhappy about it.",
    "How do I reset my password?",
    "Do you ship the {w} to {c}?",
    "please cancel order {n}",
    "What is the difference between the {w} and the {w}?",
    "Hello, I would like to change my address to {c}. Thanks, {p}",
]
FACTS = [
    "The {w} can be returned within {n} days if the {w} is unopened.",
    "Shipping to {c} takes longer when the {w} is out of stock.",
    "{p} reported that the {w} stopped working after an update.",
    "Each {w} comes with a warranty that covers the {w} too.",
]


def filled(rng, shapes):
    text = rng.choice(shapes)
    for mark, values in {"{w}": WORDS, "{c}": CITIES, "{p}": NAMES, "{n}": range(10, 9999)}.items():
        while mark in text:
            text = text.replace(mark, str(rng.choice(values)), 1)
    return text


def question(rng):
    return filled(rng, QUESTIONS)


def passage(rng, joint=" "):
    return joint.join(filled(rng, FACTS) for _ in range(rng.randint(1, 5)))


def transcript(rng):
    return "\n".join(f"USER: {question(rng)}\nASSISTANT: {passage(rng)}" for _ in range(rng.randint(1, 3)))


def slug(rng):
    return "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=12))


JOBS = {
    "triage": "Decide which team should handle the message. Reply with the team alone.",
    "reply": "Draft a polite reply to the customer. Keep it under a hundred words.",
    "mood": "Rate how upset the customer is. Reply with one digit.",
}


def each_job(make):
    return {name: lambda rng, job=job: make(rng, job) for name, job in JOBS.items()}


def few_shot(rng, job):
    shots = [
        {"role": role, "content": text}
        for _ in range(3)
        for role, text in (("user", question(rng)), ("assistant", rng.choice(WORDS)))
    ]
    system, user = ask(job, question(rng))
    return [system, *shots, user]


def scratchpad(rng):
    step = "Thought: I should look up the {w}.\nAction: search\nAction Input: {w}\nObservation: "
    return "".join(f"{filled(rng, [step])}{passage(rng)}\n" for _ in range(rng.randint(0, 3)))


def workers(rng):
    entry = "  worker-{:08x} - Carries out one request and then goes away"
    return "\n".join(entry.format(rng.getrandbits(32)) for _ in range(rng.randint(0, 2))) or "  (no workers)"


def known(rng):
    facts = [f"  {word}_note: {passage(rng)}" for word in rng.sample(WORDS[:4], rng.randint(0, 2))]
    return "\n".join(["\n\n## What is known of the user, to keep in mind", *facts]) if facts else ""


FRAMEWORKS = {
    "a name and a city inside a sentence": each_job(
        lambda rng, job: ask(
            f"You work for a shop. You are talking to {rng.choice(NAMES)} from {rng.choice(CITIES)}. {job}",
            question(rng),
        )
    ),
    "a name in the first sentence": each_job(
        lambda rng, job: ask(f"You are the assistant of {rng.choice(NAMES)}. {job}", question(rng))
    ),
    "ids made of letters": each_job(
        lambda rng, job: ask(f"This is request {slug(rng)} in the queue. {job}", question(rng))
    ),
    "ids inside the only sentence": each_job(
        lambda rng, job: ask(f"For ticket {token(rng)} at {now(rng).isoformat()}Z, {job}", question(rng))
    ),
    "tags": each_job(
        lambda rng, job: ask(
            f"<role>You work for a shop.</role>\n<now>{now(rng):%c}</now>\n<documents>\n"
            + "".join(f'<doc id="{n}">{passage(rng)}</doc>\n' for n in range(rng.randint(0, 3)))
            + f"</documents>\n<task>{job}</task>",
            question(rng),
        )
    ),
    "tags in one line": each_job(
        lambda rng, job: ask(f"<task>{job}</task><user>{rng.choice(NAMES)}</user>", question(rng))
    ),
    "a task and a transcript in one user message": each_job(
        lambda rng, job: ask(
            "",
            f"### Task:\n{job}\n### Guidelines:\n- Use the language of the conversation itself.\n"
            f"### History:\n<history>\n{transcript(rng)}\n</history>",
        )
    ),
    "retrieval and its rewriting step": {
        "answer": lambda rng: ask(
            "You answer questions from documents. Never use other knowledge, and never cite the context.",
            f"Some context follows.\n-----\n{passage(rng, chr(10))}\n-----\nFrom that alone, answer."
            f"\nQuery: {question(rng)}\nAnswer: ",
        ),
        "rewrite": lambda rng: ask(
            "",
            f"Rewrite the last question so that it stands alone.\n\nHistory:\n{transcript(rng)}\n"
            f"Last question: {question(rng)}\nRewritten:",
        ),
        "grade": lambda rng: ask(
            "Say whether the document bears on the question.",
            f"Document: {passage(rng)}\n\nQuestion: {question(rng)}",
        ),
    },
    "a reasoning loop with a scratchpad": {
        "agent": lambda rng: ask(
            "",
            "Work out the answer with these tools:\n\nsearch: finds pages\nsum: adds numbers\n\n"
            f"Write a thought, then an action, and wait for its result.\n\nQuestion: {question(rng)}\n"
            f"{scratchpad(rng)}Thought:",
        ),
        "summary": lambda rng: ask("", f'Write a short summary of this:\n\n"{passage(rng)}"\n\nSUMMARY:'),
    },
    "a crew": {
        role: lambda rng, role=role, goal=goal: ask(
            f"You are {role}. You have done this for years.\nYour goal is: {goal} {rng.choice(WORDS)}\n"
            "Always end with your final answer, in full.",
            f"Current task: {question(rng)}\n\nWhat you have so far:\n{passage(rng)}\n\nStart now!",
        )
        for role, goal in {"Researcher": "Find the facts about", "Writer": "Write an article on"}.items()
    },
    "declared fields": {
        field: lambda rng, field=field: ask(
            f"Your inputs are:\n1. `message` (str)\nYour outputs are:\n1. `{field}` (str)\n"
            f"[[ ## message ## ]]\n{{message}}\n[[ ## {field} ## ]]\n{{{field}}}\n"
            f"Given the field `message`, produce the field `{field}`.",
            f"[[ ## message ## ]]\n{question(rng)}\n\nReply with the output fields, in order.",
        )
        for field in ("team", "reply", "mood")
    },
    "examples chosen for each call": each_job(few_shot),
    "memories": each_job(
        lambda rng, job: ask(
            f"{job}\n\nWhat you remember:\n- {passage(rng, chr(10) + '- ')}\n\n{clock(rng)}", question(rng)
        )
    ),
    "a user message of JSON": {
        name: lambda rng, job=job: ask("", json.dumps({"instruction": job, "message": question(rng)}))
        for name, job in JOBS.items()
    },
    "a system message of JSON": each_job(
        lambda rng, job: ask(json.dumps({"task": job, "now": str(now(rng))}, indent=2), question(rng))
    ),
    "instructions that are all bullets": each_job(
        lambda rng, job: ask(f"- You work for a shop\n- {job}\n- Time: {now(rng):%H:%M}", question(rng))
    ),
    "numbered steps": each_job(
        lambda rng, job: ask(f"Follow these steps.\n1. Read the message.\n2. {job}", question(rng))
    ),
    "a system message after the history": each_job(
        lambda rng, job: [*ask("You work for a shop.", question(rng)), {"role": "system", "content": job}]
    ),
    "the instruction after a shared conversation": each_job(
        lambda rng, job: [
            *ask("You work for a shop. Be brief, and never promise what you cannot do.", question(rng)),
            {"role": "assistant", "content": passage(rng)},
            {"role": "user", "content": job},
        ]
    ),
    "code under review": {
        name: lambda rng, job=job: ask(
            "You are a careful programmer.",
            f"{job}\n```python\ndef {rng.choice(WORDS)}({rng.choice(ROOMS)}):\n    # {passage(rng)}\n"
            f"    return {rng.choice(WORDS)}\n```",
        )
        for name, job in {"review": "Review this code.", "test": "Write tests for this code."}.items()
    },
    "the weather and a list in sentences": each_job(
        lambda rng, job: ask(
            f"{job} It is {rng.choice(['sunny', 'raining', 'foggy'])} outside. In stock are "
            f"{' and '.join(rng.sample(WORDS, rng.randint(1, 6)))}.",
            question(rng),
        )
    ),
    "two languages to translate to": {
        name: lambda rng, name=name: ask(f"Translate the message to {name}. Add nothing.", question(rng))
        for name in ("French", "German")
    },
    "sections that are there only when they have entries": each_job(
        lambda rng, job: ask(f"{job}\n\nRunning now:\n{workers(rng)}{known(rng)}", question(rng))
    ),
    "German": {
        name: lambda rng, job=job: ask(
            f"Heute ist {rng.choice(['Montag', 'Freitag'])}, der {rng.randint(1, 28)}. "
            f"{rng.choice(['März', 'Oktober'])} 2026. {job}",
            question(rng),
        )
        for name, job in {"team": "Nenne das zuständige Team.", "reply": "Schreibe eine Antwort."}.items()
    },
}
