import sqlite3

import pytest

from callsite import CallsiteError, Model, Request
from callsite.store.database import Database
from callsite.study.keys import model_keys, request_key
from tests.support.mock import chat
from tests.support.projects import cells, model, project, site


def test_reading_creates_nothing(serve, tmp_path):
    assert project(tmp_path, model(serve())).results().sites["intent"].cells == {}
    assert list(tmp_path.iterdir()) == []


def test_a_store_from_a_newer_version_is_refused_and_left_alone(tmp_path):
    (tmp_path / ".callsite").mkdir()
    path = tmp_path / ".callsite" / "store.db"
    connection = sqlite3.connect(path)
    connection.execute("PRAGMA user_version = 99")
    connection.close()
    before = path.read_bytes()
    with pytest.raises(CallsiteError, match="newer callsite"):
        Database(tmp_path, create=True)
    assert path.read_bytes() == before


def test_an_older_store_is_migrated_and_keeps_its_rows(tmp_path):
    first = "CREATE TABLE t (a); INSERT INTO t VALUES (7);"
    Database(tmp_path, create=True, migrations=[first]).close()
    database = Database(tmp_path, create=False, migrations=[first, "ALTER TABLE t ADD COLUMN b DEFAULT 8;"])
    with database.transaction() as connection:
        assert connection.execute("SELECT * FROM t").fetchall() == [(7, 8)]
    database.close()


def test_a_damaged_store_is_named(tmp_path):
    (tmp_path / ".callsite").mkdir()
    (tmp_path / ".callsite" / "store.db").write_text("not a database " * 100)
    with pytest.raises(CallsiteError, match=r"store\.db: file is not a database\. Restore"):
        Database(tmp_path, create=False)


def test_a_full_disk_stops_the_spending_and_keeps_what_was_stored(serve, tmp_path, monkeypatch):
    prepare = Database._prepare

    def on_a_small_disk(database):
        prepare(database)
        database._connection.execute("PRAGMA max_page_count = 60")

    server = serve(lambda call: chat("YES " + "x" * 20_000))
    study = project(tmp_path, model(server, concurrency=1), sites=[site(50)])
    with monkeypatch.context() as patch:
        patch.setattr(Database, "_prepare", on_a_small_disk)
        summary = study.run()
    assert "disk is full" in summary.stopped["m"]
    assert 0 < summary.done == len(server.calls) - 1 == cells(study)["intent", "m"]["cases"]
    assert summary.calls == len(server.calls)


def test_trial_keys_never_change_between_releases():
    request = Request(
        messages=[{"role": "system", "content": "x" * 300}, {"role": "user", "content": "é"}], max_tokens=9
    )
    settings = Model(
        name="m", model="ollama:a", base_url="http://box:1", num_ctx=512, params={"b": 1, "a": 2}
    )
    assert request_key(request).hex() == "dc25525b57266e2db031ef323e9de937"
    assert model_keys(settings)[0].hex() == "f5a18320458052fc25584d083c3cb1e2"
