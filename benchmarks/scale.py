"""`report` and `plan` on a large store, timed as commands.

A store is 5 sites by 10 models, and every trial is of another case, model or site: there are no repeats.
Four sites are labels and one is actions. Half of the models have list prices, and token counts all differ.
"""

import contextlib
import json
import random
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import psutil
from harness import CALLSITE, Row, scratch, timed

SIZES = (100_000, 1_000_000)
SITES = ["intent", "topic", "tone", "triage", "actuator"]
HOSTED = ["gpt-4o", "gpt-4o-mini", "gpt-4.1", "gpt-4.1-mini", "gpt-4.1-nano"]
MODELS = {name: f'model = "openai:{name}"' for name in HOSTED} | {
    f"local{n}": f'model = "ollama:local{n}"\nprice = {{ per_hour = 0.{n + 1} }}' for n in range(5)
}
LABELS = [f"label_{n}" for n in range(8)]


def case_rows(site, cases):
    for n in range(cases):
        action = {"domain": "light", "service": "turn_on", "entity_id": f"light.lamp_{n % 300}"}
        key = LABELS[n % 8] if site != "actuator" else [action] if n % 3 else []
        prompt = f"Request {n} at {site}: turn on the lamp beside the sofa, please."
        yield {
            "id": f"{site}-{n}",
            "prompt": prompt,
            "expected": key,
            "group": f"g{n % 6}",
            "family": f"f{n // 2}",
        }


def reply_to(case, rank, chance):
    from callsite import Outcome, Reply, Usage

    if chance.random() < 0.002:
        return Reply(outcome=Outcome.UNAVAILABLE, error="HTTP 503: overloaded.")
    wrong = [{"domain": "light", "service": "turn_on", "entity_id": f"light.lamp_{chance.randrange(300)}"}]
    right = chance.random() > 0.03 + 0.008 * rank
    if isinstance(case.expected, list):
        text = json.dumps(case.expected if right else wrong)
    else:
        text = case.expected if right else chance.choice(LABELS)
    usage = Usage(
        input_tokens=chance.randrange(300, 3000),
        cache_read_tokens=chance.choice([0, 256]),
        output_tokens=chance.randrange(2, 60),
    )
    seconds = chance.uniform(0.2, 2)
    return Reply(text=text, usage=usage, latency_s=seconds, busy_s=seconds / 4, concurrency=4)


def write_run(folder, cases):
    """What a run would have stored, with the models' answers interleaved and not yet scored."""
    from callsite import Project
    from callsite.store.database import Database
    from callsite.store.trials import save_trials

    tables = [f"[models.{json.dumps(name)}]\n{settings}" for name, settings in MODELS.items()]
    for site in SITES:
        (folder / f"{site}.jsonl").write_text("\n".join(map(json.dumps, case_rows(site, cases))))
        scorer = "actions" if site == "actuator" else "label"
        tables.append(
            f'[sites.{site}]\ncases = "{site}.jsonl"\nscorer = "{scorer}"\nsystem = "{"Answer. " * 60}"'
        )
    (folder / "callsite.toml").write_text("\n".join(['reference = "gpt-4o"', *tables]))
    study, chance = Project.load(folder).study, random.Random(0)
    with contextlib.closing(Database(folder, create=True)) as database:
        keys = [model.keys(database)[0] for model in study.models.values()]
        for entry in study.sites.values():
            asked = zip(entry.site.cases, entry.site_variants[0].keys, strict=True)
            trials = (
                (key, request, 0, reply_to(case, rank, chance))
                for case, request in asked
                for rank, key in enumerate(keys)
            )
            save_trials(database, trials)


def timed_with_readers(command, folder):
    """Large tables are read by child processes, so the peak memory is that of all the processes together."""
    peak = 0
    with ThreadPoolExecutor() as pool:
        done = pool.submit(timed, command, folder)
        while not wait([done], 0.05).done:
            with contextlib.suppress(psutil.NoSuchProcess):
                processes = psutil.Process().children(recursive=True)
                peak = max(peak, sum(each.memory_info().rss for each in processes) / 2**20)
    return done.result()._replace(peak_mb=max(peak, done.result().peak_mb))


def measure(trials):
    with contextlib.ExitStack() as stack:
        folder = scratch(stack)
        # In a process of its own, since a child's peak memory starts from its parent's.
        timed([sys.executable, __file__, folder, trials // len(SITES) // len(MODELS)])
        first, report, plan = (
            timed_with_readers([*CALLSITE, *c], folder)
            for c in (["report", "--format", "json"], ["report"], ["plan"])
        )
    if sum(sum(cell["outcomes"].values()) for cell in json.loads(first.output)["cells"]) != trials:
        raise SystemExit("The report does not hold every trial.")
    return {"report": report, "plan": plan, "first": first}


def figure(cost):
    return f"{cost.wall_s:.1f} s, {cost.peak_mb:.0f} MB"


def scale(_):
    small, large = map(measure, SIZES)
    for name, cost in large.items():
        beside = f"{SIZES[0]:,} trials: {figure(small[name])}"
        if name == "first":
            yield Row("`report` on the same, when no score is stored yet", "", figure(cost), beside)
        else:
            most = 5 if name == "report" else 10
            met = cost.wall_s < min(most, small[name].wall_s * SIZES[1] / SIZES[0]) and cost.peak_mb < 500
            what = f"`{name}` on {SIZES[1]:,} trials of {SIZES[1] // len(MODELS):,} cases"
            yield Row(what, f"under {most} s and 500 MB; linear", figure(cost), beside, met)


if __name__ == "__main__":
    write_run(Path(sys.argv[1]), int(sys.argv[2]))
