from relbot.uvsettings import pip_setting


def test_the_index_is_the_one_that_pip_is_set_to_use(tmp_path, monkeypatch):
    (tmp_path / "pip.conf").write_text("[global]\nindex-url = http://127.0.0.1:1/file/\n")
    monkeypatch.delenv("PIP_INDEX_URL", raising=False)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    assert pip_setting("index-url") == "http://127.0.0.1:1/file/"
    monkeypatch.setenv("PIP_INDEX_URL", "http://127.0.0.1:1/variable/")
    assert pip_setting("index-url") == "http://127.0.0.1:1/variable/"
