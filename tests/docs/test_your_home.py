"""The examples in docs/your-home.md run. The first is in tests/packs/home/from_home/, with a real server."""

import pytest

from callsite.packs.home import Home
from tests.support.manual import example, shell
from tests.support.mock import chat


def test_the_home_file_loads(tmp_path):
    (path := tmp_path / "home.json").write_text(example("your-home.md", '"entities": ['))
    assert [entity.entity_id for entity in Home.load(path).shortlist("reading lamp on")] == [
        "light.floor_lamp"
    ]


@pytest.mark.real
def test_a_sweep_is_priced_and_then_charted(tmp_path, serve):
    server = serve(lambda call: chat("[]"))
    (tmp_path / "callsite.toml").write_text(
        f'[models.m]\nmodel = "openai:m"\nbase_url = "{server.url}"\n'
        'price = { input = 0.1, output = 0.1 }\n[packs.home]\nsites = ["actuator"]\n'
    )
    shell(tmp_path, example("your-home.md", "cases sweep", {"sweep --": "sweep --max-cases 2 --"}))
    assert len(server.calls) == 6
    assert "<svg" in (tmp_path / "sweep.svg").read_text()
