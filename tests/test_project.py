import pytest

from callsite import CallsiteError, Model, Project
from tests.support.projects import site

MODEL = Model(name="m", model="openai:m", base_url="http://127.0.0.1:9/v1")


def test_a_folder_may_begin_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "callsite.toml").write_text("")
    assert Project([site(1)], [MODEL], folder="~/p").folder == tmp_path / "p"
    assert Project.load("~/callsite.toml").folder == tmp_path


def test_a_mistaken_argument_is_named(tmp_path):
    made = Project([site(1)], [MODEL], folder=tmp_path)
    with pytest.raises(CallsiteError, match=r'no limit "maxloss"\. Did you mean "max_loss"'):
        made.plan(maxloss=2)
    with pytest.raises(CallsiteError, match="models takes names, and was given a Model"):
        made.run(models=[MODEL])
    with pytest.raises(CallsiteError, match="reference takes names"):
        Project([site(1)], [MODEL], reference=MODEL, folder=tmp_path)
