import asyncio
import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import psutil
import pytest

from callsite import Model
from callsite.core.errors import CallsiteError
from callsite.study.keys import model_keys
from tests.servers.local_models import SMALLEST
from tests.servers.ray_cluster import two_nodes
from tests.support.manual import example, shell
from tests.support.mock import chat, error, out_of_credit
from tests.support.projects import callsite, finish, model, project, start, wait_until, write_project

KEY = "sk-only-in-memory-5f1c"


@pytest.fixture(scope="module")
def cluster():
    with two_nodes() as started:
        yield started


def trials(folder):
    query = "SELECT model, request, repeat, outcome, text, input_tokens, output_tokens FROM trials"
    with closing(sqlite3.connect(folder / ".callsite" / "store.db")) as store:
        return sorted(store.execute(query))


def run_on(cluster, folder, *arguments, **environment):
    return start(folder, "run", "--ray", cluster.address, *arguments, **cluster.environment, **environment)


def other(name, server, lines=""):
    price = "price = { input = 1.0, output = 2.0 }"
    return f'[models.{name}]\nmodel = "openai:{name}"\nbase_url = "{server.url}"\n{price}\n{lines}\n'


def twin_folders(tmp_path):
    folders = tmp_path / "here", tmp_path / "there"
    for folder in folders:
        folder.mkdir()
    return folders


def test_a_missing_extra_names_its_install_command(tmp_path, serve, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(CallsiteError, match=r'pip install "\.\[ray\]"'):
        project(tmp_path, model(serve())).run(ray="auto")


@pytest.mark.parametrize("address", ["", "head", "ray://127.0.0.1:10001", "127.0.0.1:99999"])
def test_a_malformed_address_is_refused(tmp_path, serve, address):
    with pytest.raises(CallsiteError, match="HOST:PORT"):
        project(tmp_path, model(serve())).run(ray=address)


def test_a_dead_address_is_refused_at_once(tmp_path, serve):
    gone = serve()
    gone.stop()
    with pytest.raises(CallsiteError, match="nothing answers there"):
        project(tmp_path, model(serve())).run(ray=gone.origin.removeprefix("http://"))


def test_gpus_are_for_embedded_models_and_change_no_trial(tmp_path, serve):
    assert model_keys(Model(name="m", model="embedded:a/b", gpus=1)) == model_keys(
        Model(name="m", model="embedded:a/b")
    )
    with pytest.raises(CallsiteError, match="gpus"):
        project(tmp_path, model(serve(), gpus=1))
    with pytest.raises(CallsiteError, match="whole number"):
        project(tmp_path, Model(name="m", model="embedded:a/b", gpus=1.5))


@pytest.mark.real
def test_a_killed_worker_changes_nothing_and_limits_hold_across_the_cluster(cluster, tmp_path, serve):
    async def reply(call):
        await asyncio.sleep(60 if holding and call.number > 10 else 0.01)
        if call.number == 3:
            return error(503, "Busy.")
        return chat(f"{'NO' if call.prompt.endswith('7') else 'YES'} says {call.model} to {call.prompt}")

    holding = True
    servers = serve(reply), serve(reply)
    here, there = twin_folders(tmp_path)
    for folder in (here, there):
        second = other("n", servers[1], 'headers = { X-Token = "${TEST_TOKEN}" }')
        lines = f'concurrency = 3\nretries = 1\napi_key_env = "TEST_KEY"\n{second}'
        write_project(folder, servers[0], 30, lines)
    run = run_on(cluster, there, TEST_KEY=KEY, TEST_TOKEN=f"{KEY}-2")
    wait_until(lambda: [len(server.calls) for server in servers] == [13, 14], 300)

    workers = cluster.workers()
    assert [len(each) for each in workers] == [1, 1]
    family = [each for node in cluster.nodes for each in node.children(recursive=True)]
    listening = [
        link for each in family for link in each.net_connections() if link.status == psutil.CONN_LISTEN
    ]
    assert {link.laddr.ip.removeprefix("::ffff:") for link in listening} == {"127.0.0.1"}
    for each in workers:
        each[0].kill()
    wait_until(lambda: not any(server.in_flight for server in servers))
    holding = False
    done = finish(run, 300)
    assert done.returncode == 0, done.stderr
    assert "60 model calls made" in done.stderr
    assert "7 calls of unknown cost" in done.stderr

    # Only the calls in flight were sent again, and the one that the server turned away.
    assert [len(server.calls) for server in servers] == [30 + 3 + 1, 30 + 4 + 1]
    assert max(call.in_flight for call in servers[0].calls) == 3
    assert {call.headers["Authorization"] for call in servers[0].calls} == {f"Bearer {KEY}"}
    assert {call.headers["X-Token"] for call in servers[1].calls} == {f"{KEY}-2"}
    files = [path for folder in (cluster.folder, there) for path in folder.rglob("*") if path.is_file()]
    assert not [path for path in files if KEY.encode() in path.read_bytes()]
    assert callsite(here, "run", TEST_KEY=KEY, TEST_TOKEN=KEY).returncode == 0
    assert trials(there) == trials(here)


@pytest.mark.real
def test_embedded_batches_run_on_both_nodes_and_equal_a_local_run(cluster, tmp_path):
    here, there = twin_folders(tmp_path)
    for folder in (here, there):
        config = f'[models.cpu]\nmodel = "embedded:{SMALLEST}"\nnum_ctx = 512\n'
        changes = {"models.small": "models.gpu", "owner/name-GGUF:Q4_K_M": SMALLEST}
        config += example("clusters.md", "gpus = 1", changes) + "num_ctx = 256\n"
        for name, things in {"capital": ["France", "Japan"], "language": ["Spain", "Brazil"]}.items():
            rows = [json.dumps({"prompt": f"The {name} of {thing}?", "expected": "?"}) for thing in things]
            (folder / f"{name}.jsonl").write_text("\n".join(rows))
            config += f'[sites.{name}]\ncases = "{name}.jsonl"\nscorer = "exact"\nmax_tokens = 6\n'
        (folder / "callsite.toml").write_text(config)

    def nodes_used(*arguments):
        run, used = run_on(cluster, there, *arguments), set()
        while run.poll() is None:
            used |= {number for number, workers in enumerate(cluster.workers()) if workers}
            with suppress(subprocess.TimeoutExpired):
                run.wait(0.2)
        assert finish(run).returncode == 0
        return used

    assert nodes_used("-m", "cpu") == {0, 1}
    wait_until(lambda: not any(cluster.workers()))
    assert nodes_used("-m", "gpu", "--site", "capital") == {1}
    for arguments in (["-m", "cpu"], ["-m", "gpu", "--site", "capital"]):
        assert callsite(here, "run", *arguments, CALLSITE_THREADS="1").returncode == 0
    assert trials(there) == trials(here)
    assert all(text for _, _, _, _, text, *_ in trials(there))


@pytest.mark.real
def test_the_manuals_command_runs_on_a_started_cluster(cluster, tmp_path, serve):
    # The lines before it install Ray and start the nodes, as the fixture has, on loopback alone.
    last = example("clusters.md", "ray start", {"10.0.0.1:6379": cluster.address}).splitlines()[-1]
    write_project(tmp_path, serve(), 3)
    assert "3 model calls made" in shell(tmp_path, last, **cluster.environment).stderr


@pytest.mark.real
def test_a_model_that_fits_no_node_is_refused_before_any_call(cluster, tmp_path, serve):
    server = serve()
    write_project(tmp_path, server, 2, f'[models.huge]\nmodel = "embedded:{SMALLEST}"\ngpus = 2')
    refused = finish(run_on(cluster, tmp_path))
    assert (refused.returncode, server.calls) == (2, [])
    assert "no node has what huge needs" in refused.stderr


@pytest.mark.real
def test_a_race_a_quota_a_budget_and_ctrl_c_end_as_they_do_locally(cluster, tmp_path, serve):
    async def reply(call):
        await asyncio.sleep(60 if holding else 0)
        return out_of_credit() if call.model == "broke" else chat("NO" if call.model == "bad" else "YES")

    holding = False
    server = serve(reply)
    write_project(tmp_path, server, 40, other("bad", server) + other("broke", server))
    done = finish(run_on(cluster, tmp_path, "--race", "--limit", 30), 300)
    assert done.returncode == 3
    assert "broke stopped" in done.stderr
    assert "bad: stopped early" in done.stdout
    assert sum(call.model == "broke" for call in server.calls) == 1

    capped = finish(run_on(cluster, tmp_path, "-m", "m", "--budget", 0.0005), 300)
    assert capped.returncode == 3
    assert "4 model calls made" in capped.stderr

    holding = True
    run = run_on(cluster, tmp_path, "-m", "m")
    wait_until(lambda: server.in_flight, 300)
    run.send_signal(signal.SIGINT)
    stopped = finish(run)
    assert stopped.returncode == 3
    assert "Interrupted with 6 calls left" in stopped.stderr
    wait_until(lambda: not any(cluster.workers()))
