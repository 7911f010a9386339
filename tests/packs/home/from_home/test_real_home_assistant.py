import json
from urllib.request import Request, urlopen

import pytest

from callsite.cases.reader import read_cases
from callsite.packs.home import Home
from callsite.packs.home.services import RARE_FIELDS, SERVICES
from tests.servers.home_assistant import home_assistant
from tests.support.manual import example, shell
from tests.support.mock import chat
from tests.support.projects import callsite

pytestmark = pytest.mark.real


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with home_assistant(tmp_path_factory.mktemp("home-assistant")) as running:
        yield running


def from_home(folder, server, *arguments, token=None):
    return callsite(folder, "cases", "from-home", server.url, *arguments, HA_TOKEN=token or server.token)


def controls(server):
    return [state for state in server.command("get_states") if state["entity_id"].split(".")[0] in SERVICES]


def test_the_demo_becomes_a_project_and_is_left_as_it_was(tmp_path, server):
    before = controls(server)
    run = from_home(tmp_path, server, "office")
    assert run.returncode == 0, run.stderr
    assert controls(server) == before

    cases = read_cases(tmp_path / "cases/my-home.jsonl")
    own = [case for case in cases if case.vars["home"] == "homes/my-home.json"]
    assert {case.group for case in own} == {
        "control",
        "value",
        "area",
        "flip",
        "nearmiss",
        "refusal",
        "question",
    }
    assert {"lock", "media_player", "light", "cover", "climate"} <= {
        a["domain"] for c in own for a in c.expected
    }
    written = run.stdout + run.stderr + "".join(path.read_text() for path in tmp_path.rglob("*.*"))
    for private in (server.token, server.url, "person.", "device_tracker", "access_token", "latitude"):
        assert private not in written
    assert "600 calls" in callsite(tmp_path, "run", "--dry-run").stdout


def test_the_manuals_commands_run_the_cases(tmp_path, server, serve):
    models = serve(lambda call: chat("[]"))
    (tmp_path / "edit.py").write_text(
        "import pathlib, re\n"
        "path = pathlib.Path('callsite.toml')\n"
        f"""mine = 'model = "openai:m"\\nbase_url = "{models.url}"'\n"""
        """path.write_text(re.sub('model = "embedded.*', mine, path.read_text()))"""
    )
    swapped = {
        "...": server.token,
        "http://homeassistant.local:8123": f"{server.url} --max-cases 4\npython edit.py",
    }
    shell(tmp_path, example("your-home.md", "cases from-home", swapped))
    assert {case.text for case in read_cases(tmp_path / "cases/my-home.jsonl")} == set(models.prompts)


def test_areas_and_aliases_come_from_the_registries(tmp_path, server):
    area = server.command("config/area_registry/create", name="Snug")["area_id"]
    entry = server.command(
        "config/entity_registry/update", entity_id="light.ceiling_lights", aliases=["big light"]
    )
    server.command(
        "config/device_registry/update", device_id=entry["entity_entry"]["device_id"], area_id=area
    )
    server.command(
        "config/entity_registry/update", entity_id="sensor.outside_temperature_battery", area_id="bedroom"
    )
    assert from_home(tmp_path, server).returncode == 0
    home = Home.load(tmp_path / "homes/my-home.json")
    assert (home["light.ceiling_lights"].area, home["light.ceiling_lights"].aliases) == (
        "Snug",
        ("big light",),
    )
    assert home["sensor.outside_temperature_battery"].area == "Bedroom"
    assert any("in the snug" in case.text for case in read_cases(tmp_path / "cases/my-home.jsonl"))


def test_a_wrong_token_is_named(tmp_path, server):
    run = from_home(tmp_path, server, token="wrong")
    assert run.returncode == 2
    assert "the token was refused" in run.stderr
    assert not list(tmp_path.iterdir())


def test_the_table_of_services_is_home_assistants(server):
    def names(fields):
        return {
            n
            for name, field in fields.items()
            for n in (names(field["fields"]) if "fields" in field else [name])
        }

    real = server.command("get_services")
    for domain, services in SERVICES.items():
        for service, fields in services.items():
            ours = {*fields, *RARE_FIELDS.get(f"{domain}.{service}", ())}
            assert set(fields) <= names(real[domain][service]["fields"]) <= ours


def test_home_assistant_accepts_every_key(tmp_path, server):
    assert from_home(tmp_path, server).returncode == 0
    for case in read_cases(tmp_path / "cases/my-home.jsonl"):
        for action in case.expected:
            data = {"entity_id": action["entity_id"], **action.get("service_data", {})}
            if action["domain"] == "alarm_control_panel":
                data["code"] = "1234"  # The demo's panel asks for this.
            url = f"{server.url}/api/services/{action['domain']}/{action['service']}"
            request = Request(url, json.dumps(data).encode(), {"Authorization": f"Bearer {server.token}"})
            with urlopen(request, timeout=30) as reply:
                assert reply.status == 200
