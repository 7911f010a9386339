"""The examples in docs/python.md run."""

import tomllib

import callsite
from tests.support.manual import PAGES, example
from tests.support.mock import chat
from tests.support.projects import callsite as command


def test_the_notebook_example_plans_the_cheaper_model(serve, tmp_path, monkeypatch, capsys):
    server = serve(lambda call: chat("POSITIVE" if "love" in call.prompt else "NEGATIVE"))
    monkeypatch.chdir(tmp_path)
    exec(example("python.md", "project.run()", {"http://127.0.0.1:8080/v1": server.url}), {})
    assert capsys.readouterr().out.splitlines()[-1] == "{'sentiment': 'small'}"


def test_an_outside_provider_and_pack_load_through_their_entry_points(tmp_path):
    (tmp_path / "my_package.py").write_text(
        example("python.md", "class Echo") + example("python.md", "PACK = Pack")
    )
    metadata = tmp_path / "my_package-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: my_package\nVersion: 1\n")
    groups = tomllib.loads(example("python.md", "entry-points"))["project"]["entry-points"]
    (metadata / "entry_points.txt").write_text(
        "".join(
            f"[{group}]\n{name} = {to}\n" for group, points in groups.items() for name, to in points.items()
        )
    )
    (tmp_path / "callsite.toml").write_text(
        '[models.e]\nmodel = "echo:e"\nbase_url = "http://unused"\n[packs.sums]'
    )
    assert command(tmp_path, "run").returncode == 0
    assert '"text": "2 + 2?"' in command(tmp_path, "show", "--format", "json").stdout


def test_every_public_name_exists_and_is_documented():
    page = PAGES["python.md"].read_text(encoding="utf-8")
    assert [name for name in callsite.__all__ if not (getattr(callsite, name) and name in page)] == []
