"""`callsite optimize`, on imported calls and a provider on loopback."""

import asyncio
import json
import random
import tomllib
from collections import Counter
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from callsite.cli.main import build
from callsite.core.errors import CallsiteError
from callsite.project import Project
from tests.gateway.served import served_from
from tests.support.mock import MockServer, chat, error
from tests.support.traffic import run

LARGE, MINI, NANO = "gpt-5.4", "gpt-5.4-mini", "gpt-5.4-nano"
SYSTEM = "Sort the parcel complaint. Reply with LATE, LOST or BROKEN."
LABELS, WORDS = ("LATE", "LOST", "BROKEN"), "red box van gate door wet torn flat dog rain".split()  # noqa: SIM905
DAY = 86_400


class Provider(MockServer):
    """Nano is wrong on a third of the questions, and the other models on none."""

    method = "*"

    def __init__(self):
        super().__init__(self.answer)
        self.faults = {NANO: 3}

    def answer(self, call):
        if not call.body:
            return {"data": [{"id": name} for name in (LARGE, MINI, NANO, "gpt-5.5", "gpt-4o-mini-tts")]}
        number = int(call.prompt.split()[-1])
        wrong = call.model in self.faults and number // 3 % self.faults[call.model] == 0
        return chat(LABELS[(number + wrong) % 3])

    @property
    def asked(self):
        return Counter(call.model for call in self.calls if call.body)


def import_calls(folder, numbers, system=SYSTEM):
    """One every 1/100 of a day."""
    rows = []
    for number in numbers:
        said = f"{' '.join(random.Random(number).sample(WORDS, 5))} {number}"
        messages = [{"role": "system", "content": system}, {"role": "user", "content": said}]
        answer = {"created": 1767225600 + number * DAY // 100, **chat(LABELS[number % 3])}
        rows.append(json.dumps({"request": {"model": LARGE, "messages": messages}, "response": answer}))
    (folder / "calls.jsonl").write_text("\n".join(rows))
    run(folder, "import", folder / "calls.jsonl")


def start(folder, provider, calls):
    (folder / "callsite.toml").write_text(
        f'[models.large]  # Mine.\nmodel = "openai:{LARGE}"\nbase_url = "{provider.url}"\nretries = 0\n'
    )
    import_calls(folder, range(calls))


def optimize(folder, *options, typed=None):
    words = ["optimize", *map(str, options), "-c", str(folder / "callsite.toml")]
    return CliRunner().invoke(build(words), words, input=typed, catch_exceptions=False)


def read(folder, name="callsite.toml"):
    return tomllib.loads((folder / name).read_text())


def edit(folder, old, new):
    text = (folder / "callsite.toml").read_text()
    assert old in text
    (folder / "callsite.toml").write_text(text.replace(old, new))


def one_line(text):
    return " ".join(text.split())


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setattr("callsite.traffic.cases.setup.LEAST_CALLS", 6)
    yield (server := Provider())
    server.stop()


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    folder, provider = tmp_path_factory.mktemp("optimized"), Provider()
    start(folder, provider, 160)
    result = optimize(folder, "--max-loss", 4, typed="y\n")
    yield SimpleNamespace(folder=folder, provider=provider, asked=provider.asked, result=result)
    provider.stop()


SITE = "sort-parcel-complaint"


def test_it_ends_in_a_proven_route_and_a_report(done):
    assert done.result.exit_code == 0, done.result.output
    assert read(done.folder, "routes.toml")["routes"][SITE]["model"] == MINI
    row = next(line for line in done.result.stdout.splitlines() if line.startswith(SITE))
    assert row.split() == [SITE, "large", MINI, "$0.8453", "proven"]
    assert len(done.result.stdout.splitlines()) <= 24
    assert SITE in (done.folder / "report.html").read_text()
    assert "/report.html" in (done.folder / ".gitignore").read_text()
    run(done.folder, "check")


def test_the_reference_is_asked_only_a_sample_and_thinking_off_is_not_tried_where_nothing_thinks(done):
    assert done.asked == {LARGE: 100, MINI: 160, NANO: 160}


def test_the_estimate_and_the_payback_are_those_of_the_providers_bill(done):
    bill = (100 * 400 + 160 * 120 + 160 * 32.5) / 1e6
    saved_a_day = 100 * (400 - 120) / 1e6
    assert (f"{bill:.4f}", 2 < bill / saved_a_day <= 3) == ("0.0644", True)
    assert "420 calls, for about $0.0644." in one_line(done.result.stderr)
    assert "has cost $0.0644, and pays for itself after 3 days" in one_line(done.result.stdout)


def test_recorded_answers_do_not_count_as_tests_of_the_scorer(done):
    site = Project.load(done.folder).results().sites[SITE]
    assert (site.scorer_check.right, len(site.cells["large"].observations)) == (100, 160)
    assert "on 60 cases the reference was not asked again" in " ".join(site.caveats)


def test_with_nothing_new_it_asks_nothing_and_changes_nothing(done):
    before = [(done.folder / name).read_text() for name in ("callsite.toml", "routes.toml")]
    again = optimize(done.folder)
    assert (again.exit_code, again.stdout, done.provider.asked) == (0, done.result.stdout, done.asked)
    assert [(done.folder / name).read_text() for name in ("callsite.toml", "routes.toml")] == before


def test_run_asks_the_reference_what_was_taken_from_the_recording(done):
    assert f"large {SITE} 220" in one_line(
        run(done.folder, "run", "--dry-run").stdout
    )  # 60, and 160 with thinking off.


def test_a_reference_that_varies_is_asked_every_case(tmp_path, provider, monkeypatch):
    monkeypatch.setattr("callsite.running.reuse.ASKED_AGAIN", 8)
    provider.faults[LARGE] = 2
    start(tmp_path, provider, 12)
    assert optimize(tmp_path, "--yes").exit_code == 0
    assert provider.asked[LARGE] == 12


def test_thinking_off_is_tried_for_a_model_that_thinks(tmp_path, provider):
    provider.reply = lambda call: (
        chat("LATE", reasoning_content="Hm.") if call.model == MINI else provider.answer(call)
    )
    start(tmp_path, provider, 9)
    optimize(tmp_path, "--yes")
    assert provider.asked == {LARGE: 9, MINI: 18, NANO: 9}


def test_no_prompt_is_sent_without_a_yes(tmp_path, provider):
    start(tmp_path, provider, 9)
    assert optimize(tmp_path, typed="n\n").exit_code == 3
    assert optimize(tmp_path, "--dry-run", "--yes").exit_code == 0
    with pytest.raises(CallsiteError, match="Add --yes"):
        optimize(tmp_path)
    assert not provider.asked


def test_a_budget_that_runs_out_writes_no_routes_and_loses_no_answer(tmp_path, provider):
    start(tmp_path, provider, 9)
    assert optimize(tmp_path, "--yes", "--budget", 0.002).exit_code == 3
    assert (
        sum(provider.asked[name] * cost for name, cost in {LARGE: 400, MINI: 120, NANO: 32.5}.items()) <= 2000
    )
    assert not (tmp_path / "routes.toml").exists()
    assert "has cost $0.0050" in one_line(optimize(tmp_path, "--yes").stdout)
    assert provider.asked.total() == 27


@pytest.mark.parametrize(("failing", "status"), [(NANO, 0), (LARGE, 3)])
def test_only_a_model_in_use_stops_the_plan_by_failing(tmp_path, provider, failing, status):
    provider.reply = lambda call: error(401, "No access.") if call.model == failing else provider.answer(call)
    start(tmp_path, provider, 9)
    assert optimize(tmp_path, "--yes").exit_code == status
    assert (tmp_path / "routes.toml").exists() == (status == 0)


def test_as_traffic_grows_only_new_calls_are_paid_for_and_edits_stay(tmp_path, provider):
    start(tmp_path, provider, 9)
    import_calls(tmp_path, range(20, 26), "Name the depot's fault. Reply with LATE, LOST or BROKEN.")
    optimize(tmp_path, "--yes")
    run(tmp_path, "plan", "--max-loss", 4, "--pin", f"{SITE}={MINI}")
    text = (tmp_path / "callsite.toml").read_text()
    dropped = [part for part in text.split("\n\n") if NANO in part or "[sites.name-depot-fault" in part]
    for part in dropped:
        edit(tmp_path, part, "")
    provider.calls.clear()
    (tmp_path / "report.html").write_text("My own page")
    earlier = (tmp_path / "routes.toml").read_text()

    import_calls(tmp_path, range(9, 12))
    optimize(tmp_path, "--yes")
    config, routes = read(tmp_path), read(tmp_path, "routes.toml")
    assert provider.asked == {LARGE: 3, MINI: 3}
    assert (tmp_path / "report.html").read_text() == "My own page"
    assert (tmp_path / ".callsite" / "routes.previous.toml").read_text() == earlier
    assert (list(config["models"]), list(config["sites"])) == (["large", MINI], [SITE])
    assert config["sites"][SITE]["calls_per_day"] == 12
    assert (routes["limits"]["max_loss"], routes["routes"][SITE]["model"]) == (4, MINI)

    edit(tmp_path, "calls_per_day = 12.0", "calls_per_day = 5000")
    import_calls(tmp_path, range(12, 15))
    optimize(tmp_path, "--dry-run")
    assert read(tmp_path)["sites"][SITE]["calls_per_day"] == 5000
    assert "# Mine." in (tmp_path / "callsite.toml").read_text()


def test_redaction_stays_on_until_it_is_turned_off(tmp_path, provider):
    start(tmp_path, provider, 9)
    system = "Name the depot's fault for ann@shop.org. Reply with LATE, LOST or BROKEN."
    for first, options, unredacted in ((20, ["--redact"], 0), (30, [], 0), (40, ["--no-redact"], 6)):
        import_calls(tmp_path, range(first, first + 6), system)
        optimize(tmp_path, "--dry-run", *options)
        cases = "".join(each.read_text() for each in tmp_path.glob("cases/*.jsonl"))
        assert (cases.count("depot's"), cases.count("ann@shop.org")) == (first * 6 // 10 - 6, unredacted)


def test_a_merged_sites_calls_are_in_the_bill_once(tmp_path, provider):
    start(tmp_path, provider, 9)
    import_calls(tmp_path, range(20, 26), "Name the depot's fault. Reply with LATE, LOST or BROKEN.")
    before = optimize(tmp_path, "--yes").stdout
    run(tmp_path, "sites", "merge", "name-depot-fault", SITE)
    after = optimize(tmp_path, "--yes").stdout
    rates = {name: site["calls_per_day"] for name, site in read(tmp_path)["sites"].items()}
    assert rates == {SITE: 15, "name-depot-fault": 0}
    assert all(f"costs ${15 * 30 * 400 / 1e6:.4f} a month" in one_line(each) for each in (before, after))


async def test_a_model_is_one_model_before_and_after_it_is_added_to_the_config(tmp_path, provider):
    (tmp_path / "callsite.toml").write_text(
        f'[upstreams]\nopenai = "{provider.url}"\n[gateway.audit]\nshare = 0\n'
    )

    async def call(numbers):
        async with served_from(tmp_path, record=True) as served:
            return {(await served.ask(prompt=f"parcel {n}", site="s", model=LARGE)).model for n in numbers}

    await call(range(9))
    await asyncio.to_thread(optimize, tmp_path, "--yes")
    run(tmp_path, "plan", "--pin", f"s={MINI}")
    assert await call(range(3)) == {MINI}
    (site,) = json.loads(run(tmp_path, "sites", "--format", "json").stdout)["sites"]
    assert (site["asked_for"], site["models"]) == ({LARGE: 12}, {LARGE: 9, MINI: 3})
    assert site["saved_usd"] == pytest.approx(3 * (400 - 120) / 1e6)


def test_an_empty_folder_gets_the_way_to_record(tmp_path):
    with pytest.raises(CallsiteError, match="serve --record"):
        optimize(tmp_path)
    assert list(tmp_path.iterdir()) == []
