import pytest

from relbot.config import loading
from relbot.errors import UsageError
from relbot.planning.targets import configured_targets
from relbot.recipes.registry import Recipes

PLAIN = "targets:\n  - arch: gfx906\n    python: ['3.10']\n    rocm: '7.10'\n"


@pytest.fixture
def read(tmp_path, monkeypatch):
    (tmp_path / ".github").mkdir()
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)

    def run(content, name="relbot.yml"):
        (tmp_path / ".github" / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        repository = loading.load()
        return [(t.arch, t.python, t.rocm) for t in configured_targets(repository, Recipes(repository.data))]

    return run


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.replace("'", ""),
        PLAIN.replace("['3.10']", "3.10"),
        PLAIN.replace("'3.10'", "cp310").replace("gfx906", "GFX906"),
        PLAIN.replace("'3.10'", "3.10, py3.10").replace("gfx906", "Instinct MI50"),
        PLAIN.replace("'7.10'", "rocm7.10"),
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace(" ", "\xa0"),
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        PLAIN + "upstream:\nwatch:\n",
        "---\nschema: 1\ntargets: {arch: gfx906, python: 3.10, rocm: 7.10}\n",
        "targets:\n  - <<: {python: 3.10, rocm: 6.4}\n    arch: gfx906\n    rocm: 7.10\n",
    ],
)
def test_the_ways_people_write_it_mean_the_same(read, content):
    assert read(content) == [("gfx906", "3.10", "7.10")]


def test_yaml_for_yml(read):
    assert read(PLAIN, "relbot.yaml") == [("gfx906", "3.10", "7.10")]
    with pytest.raises(UsageError, match="Keep one"):
        read(PLAIN)


def test_it_is_found_from_a_subfolder(read, tmp_path, monkeypatch):
    (tmp_path / "docs").mkdir()
    monkeypatch.chdir(tmp_path / "docs")
    assert read(PLAIN) == [("gfx906", "3.10", "7.10")]


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        ("", 1, "'targets' is missing"),
        ("targets: []\n", 1, "at least one"),
        ("- gfx906\n", 1, "key: value"),
        ("targets: gfx906\n", 1, "key: value"),
        (PLAIN.replace("python", "pyhton"), 3, "Did you mean 'python'"),
        (PLAIN.replace("    python: ['3.10']\n", ""), 2, "'python' is missing"),
        (PLAIN.replace("3.10", "2.7"), 3, "like 3.12"),
        (PLAIN.replace("7.10", "seven"), 4, "like 7.2"),
        (PLAIN.replace("gfx906", "gfx9006"), 2, "gfx906"),
        (PLAIN.replace("    rocm", "\trocm"), 4, "not tabs"),
        (PLAIN + "    rocm: 7.2\n", 5, "given twice"),
        (PLAIN + "    toolchain: docker\n", 5, "container"),
        (PLAIN + "    gpu-test: maybe\n", 5, "true or false"),
        (PLAIN + "    runs-on: ['${{ secrets.X }}']\n", 5, "not a runner label"),
        (PLAIN + "    drop-rules: no-cpp-test\n", 5, "no-cpp-tests"),
        (PLAIN + "    extras: bitsnbytes\n", 5, "bitsandbytes"),
        (PLAIN + "    env: {'A B': 1}\n", 5, "variable's name"),
        (PLAIN + "    kernels: {url: 'https://example.org/k.tgz'}\n", 5, "'sha256' is missing"),
        (PLAIN + PLAIN.removeprefix("targets:\n"), 6, "Remove one"),
        (PLAIN + "    torch: newest\n", 5, "a series, a version or a range"),
        (PLAIN + "    torch: !=2.16.0\n", 5, "in quotes"),
        (PLAIN + "    torch: >=2.14\n", 5, "quotes"),
        (PLAIN + "    previews: 3.12\n", 5, "does not build"),
        (PLAIN + "notify: me and you\n", 5, "not a GitHub name"),
        (PLAIN + "notify: @me\n", 5, "quotes"),
        (PLAIN + "publish:\n  keep-previews: 0\n", 6, "greater than or equal to 1"),
        (f"```yaml\n{PLAIN}```\n", 1, "code fence"),
        (PLAIN + "schema: 2\n", 5, "Upgrade relbot"),
        (PLAIN + "watch:\n  series: 0\n", 6, "greater than or equal to 1"),
        (PLAIN + "upstream:\n  torch: --upload-pack=x\n", 6, "git URL or a path"),
        (PLAIN + "upstream:\n  torch: https://me:secret@example.org/torch\n", 6, "credential helper"),
        (PLAIN.encode() + b"# caf\xe9\n", 5, "UTF-8"),
    ],
)
def test_a_mistake_gets_its_file_line_and_remedy(read, content, line, words):
    with pytest.raises(UsageError) as caught:
        read(content)
    assert f"relbot.yml:{line}: " in caught.value.message
    assert words in str(caught.value)
    assert caught.value.remedy


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 15))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (PLAIN + "#" * 1_000_000, "larger than 1 MB"),
        (BOMB, "nested aliases"),
        ("targets: &self [*self]\n", "nested aliases"),
        ("targets: " + "[" * 5000, "not valid YAML"),
    ],
    ids=["large", "bomb", "cycle", "deep"],
)
def test_absurd_input_is_refused(read, content, words):
    with pytest.raises(UsageError, match=words):
        read(content)
