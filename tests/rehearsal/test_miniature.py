from relbot.config import loading
from relbot.rehearsal import history
from relbot.rehearsal.miniature import create_upstream


def refs(upstream):
    return {name: history.git(path, "show-ref") for name, path in vars(upstream).items()}


def test_the_commits_are_the_same_anywhere_and_whatever_the_users_git_settings(tmp_path, monkeypatch):
    first = refs(create_upstream(tmp_path / "here"))
    settings = "[commit]\ngpgsign = true\n[core]\nautocrlf = true\n[user]\nname = Somebody Else\n"
    (tmp_path / ".gitconfig").write_text(settings)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "another.git"))
    monkeypatch.setenv("TZ", "Asia/Tokyo")

    assert refs(create_upstream(tmp_path / "some where" / "élse")) == first
    for ref in ("tags/v2.15.0", "tags/v2.16.0", "heads/release/2.16"):
        assert f"refs/{ref}" in first["torch"]


def test_its_repository_points_nowhere_but_at_the_miniature(tmp_path):
    upstream = create_upstream(tmp_path / "upstream")
    config = loading.load(upstream.write_repository(tmp_path / "wheels", python="3.12")).config
    assert (config.upstream.torch, config.upstream.rocm) == (str(upstream.torch), (str(upstream.rocm),))
    assert config.upstream.index == "none"
    assert [(target.arch, target.gpu_test) for target in config.targets] == [(("cpu",), False)]
