"""Metadata, sets of wheels, what they need, and the command."""

import subprocess

import pytest

from relbot.inspection.wheels import inspect_wheels
from tests.inspection.samples import LABEL, TORCH_HIP, VISION_C, make_wheel, sample, torch_wheel
from tests.support.tools import linux_only, need_tool

INFO = f"torch-2.10.0+{LABEL}.dist-info"


def ids(*wheels):
    return [problem.id for problem in inspect_wheels(wheels).problems]


def vision(folder, label=LABEL, **options):
    return make_wheel(folder, "torchvision", f"0.25.0+{label}", {VISION_C: sample("hip52_gfx906")}, **options)


def audio(folder):
    return make_wheel(folder, "torchaudio", f"2.10.0+{LABEL}", {"torchaudio/__init__.py": ""})


def with_fields(fields):
    return lambda files: files.update({f"{INFO}/METADATA": fields.encode() + files[f"{INFO}/METADATA"]})


@pytest.mark.parametrize(
    ("change", "expected", "words"),
    [
        (lambda files: files.update({"torch/__init__.py": b"1"}), "record-mismatch", "another hash"),
        (lambda files: files.update({"torch/new.py": b""}), "record-mismatch", "does not list torch/new.py"),
        (lambda files: files.pop("torch/__init__.py"), "record-mismatch", "missing: torch/__init__.py"),
        (lambda files: files.pop(f"{INFO}/RECORD"), "record-mismatch", "no RECORD"),
        (lambda files: files.pop(f"{INFO}/WHEEL"), "metadata-mismatch", "WHEEL is missing"),
        (lambda files: files.pop(f"{INFO}/METADATA"), "unreadable", "no METADATA"),
        (lambda files: files.update({f"{INFO}/RECORD": b"a,b"}), "unreadable", "not a table"),
        (lambda files: files.update({"other-1.dist-info/x": b""}), "unreadable", "2 .dist-info"),
        (
            with_fields("Requires-Python: >=3\nRequires-Python: >=4\n"),
            "unreadable",
            "more than once",
        ),
        (with_fields("".join(f"X{n}: 1\n" for n in range(90_000))), "unreadable", "100 kinds of field"),
        (with_fields("Classifier: x\n" * 90_000), "unreadable", "larger than 1 MB"),
    ],
)
def test_a_wheel_that_disagrees_with_itself(tmp_path, change, expected, words):
    first = inspect_wheels([torch_wheel(tmp_path, then=change)]).problems[0]
    assert first.id == expected and words in first.message


def test_folders_and_signatures_need_no_record(tmp_path):
    assert not ids(torch_wheel(tmp_path, then=lambda f: f.update({"torch/": b"", f"{INFO}/RECORD.jws": b""})))


def test_a_renamed_wheel(tmp_path):
    wheel = torch_wheel(tmp_path, label="")
    assert ids(wheel.rename(tmp_path / wheel.name.replace("2.10.0", f"2.10.0+{LABEL}"))) == [
        "metadata-mismatch"
    ]


def test_a_name_that_does_not_install_is_still_inspected(tmp_path):
    wheel = torch_wheel(tmp_path).rename(
        tmp_path / "torch-2.10.0+rocm7.2-gfx906-cp312-cp312-linux_x86_64.whl"
    )
    assert ids(wheel) == ["invalid-wheel-name"]
    assert inspect_wheels([wheel]).files[0].archs == ("gfx906",)


@pytest.mark.parametrize(
    ("requirement", "expected"),
    [
        ("torch (==2.10.0)", []),
        (f"Torch==2.10.0+{LABEL}", []),
        ("torch==2.9.1", ["requirement-conflict"]),
        ("torch==2.10.0+cpu", ["requirement-conflict"]),
        ("torch==2.9.1; extra == 'old'", []),
        ("torch==2.9.1; python_version < '3.12'", []),
        ("torch==2.9.1; python_version == '3.12'", ["requirement-conflict"]),
        ("torch==2.9.1; sys_platform == 'win32'", []),
    ],
)
def test_members_must_admit_each_other(tmp_path, requirement, expected):
    assert ids(vision(tmp_path, requires=[requirement]), torch_wheel(tmp_path)) == expected


def test_an_alpha_does_not_meet_a_final_requirement(tmp_path):
    torch = make_wheel(tmp_path, "torch", "2.10.0a0+git911aa98", {})
    assert ids(torch, vision(tmp_path, requires=["torch>=2.10"])) == ["requirement-conflict"]


def test_members_share_a_python_a_system_and_a_rocm(tmp_path):
    torch = torch_wheel(tmp_path)
    assert ids(torch, vision(tmp_path, tag="cp313-cp313-linux_x86_64")) == ["mixed-set"]
    assert ids(torch, vision(tmp_path, tag="cp312-cp312-win_amd64")) == ["mixed-set"]
    assert ids(torch, vision(tmp_path, "rocm6.4.gfx906")) == ["mixed-set"]
    assert ids(torch, vision(tmp_path, tag="cp310-abi3-linux_x86_64")) == []


@linux_only
def test_what_the_binaries_need(tmp_path):
    def compiled(name, source, *options):
        command = [need_tool("cc"), "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / name, f"-L{tmp_path}"]
        subprocess.run([*command, "-Wl,--no-as-needed", *options], input=source, text=True, check=True)
        return (tmp_path / name).read_bytes()

    names = ("libmpi.so.40", "libc10.so", "libgomp-a34b3233.so.1")
    libraries = {name: compiled(name, "int x;", f"-Wl,-soname,{name}") for name in names}
    source = "int gettid(void); int f(void) { return gettid(); }"  # new in glibc 2.30
    paths = "-Wl,-rpath,$ORIGIN/../lib:/home/builder/venv/lib"
    module = compiled("a.so", source, paths, "-Wl,-z,execstack", *(f"-l:{name}" for name in names))
    files = {"torchvision/a.so": module, "libs/b.so": libraries[names[2]], VISION_C: sample("hip52_gfx906")}
    wheel = make_wheel(tmp_path, "torchvision", "0.25.0", files, tag="cp312-cp312-manylinux_2_28_x86_64")
    inspection = inspect_wheels([wheel])
    assert inspection.requirements.to_data() | {"glibcxx": None} == {
        "glibc": "2.30",
        "glibcxx": None,
        "rocm_libraries": ["libamdhip64.so.5"],
        "other_libraries": ["libmpi.so.40"],
        "search_paths": ["/home/builder/venv/lib"],
    }
    assert [problem.id for problem in inspection.problems] == ["wrong-platform-tag"]
    assert "executable stack" in inspection.notes[0]
    torch = make_wheel(tmp_path, "torch", "2.10.0", {"torch/a.so": module})
    assert "libc10.so" in inspect_wheels([torch]).requirements.other_libraries


@linux_only
@pytest.mark.parametrize(
    ("version", "floor"), [("GLIBCXX_3.4.30", "3.4.30"), ("CXXABI_1.3.15", "3.4.33"), ("CXXABI_1.3", "3.4.9")]
)
def test_the_libstdcxx_floor(tmp_path, version, floor):
    (tmp_path / "map").write_text(f"GLIBCXX_3.4.9 {{ a; }}; {version} {{ b; }};")
    cc = [need_tool("cc"), "-shared", "-fPIC", "-xc", "-", "-o"]
    stub = [*cc, "libstdc++.so.6", "-Wl,--version-script=map,-soname,libstdc++.so.6"]
    subprocess.run(stub, input=b"void a(void) {} void b(void) {}", cwd=tmp_path, check=True)
    user = b"void a(void), b(void); void f(void) { a(); b(); }"
    subprocess.run([*cc, "a.so", "-L.", "-l:libstdc++.so.6"], input=user, cwd=tmp_path, check=True)
    wheel = make_wheel(tmp_path, "demo", "1", {"a.so": (tmp_path / "a.so").read_bytes()})
    assert inspect_wheels([wheel]).requirements.glibcxx == floor


def test_one_foreign_wheel(relbot, tmp_path):
    wheel = torch_wheel(tmp_path, "hip52_multi", "rocm6.3")
    result = relbot("inspect", wheel, "--arch", "", "--json")
    assert (result.code, result.json["problems"]) == (0, [])
    (file,) = result.json["files"]
    assert (file["path"], file["archs"]) == (str(wheel), ["gfx1010", "gfx1030", "gfx803", "gfx906"])
    shown = relbot("inspect", wheel).out
    assert f"{TORCH_HIP}: 1 bundle for gfx1010" in shown and "libamdhip64.so.5" in shown


@pytest.mark.parametrize(("arch", "code"), [("GFX906", 0), ("MI50", 0), ("gfx906,gfx942", 5), ("voodoo", 2)])
def test_the_arch_option(relbot, tmp_path, arch, code):
    assert relbot("inspect", torch_wheel(tmp_path), "--arch", arch).code == code


def test_two_of_the_three_are_incomplete(relbot, tmp_path):
    result = relbot("inspect", torch_wheel(tmp_path), vision(tmp_path), "--json")
    assert (result.code, [problem["id"] for problem in result.json["problems"]]) == (5, ["incomplete-set"])
    audio(tmp_path)
    assert relbot("inspect", tmp_path).code == 0


def test_builds_of_one_project_are_not_a_set(relbot, tmp_path):
    torch_wheel(tmp_path)
    torch_wheel(tmp_path, tag="cp313-cp313-linux_x86_64")
    result = relbot("inspect", tmp_path, "--json")
    assert (result.code, len(result.json["files"])) == (0, 2)


def test_nothing_to_inspect(relbot, tmp_path):
    assert relbot("inspect", tmp_path).code == relbot("inspect", tmp_path / "absent.whl").code == 2


def test_names_in_a_wheel_stay_text(relbot, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    wheel = make_wheel(tmp_path, "demo", "1", {"\x1b[2J\n::error::x.so": sample("hip52_gfx906")})
    shown = "".join(vars(relbot("inspect", wheel))[stream] for stream in ("out", "err"))
    assert "\x1b" not in shown and "\n::" not in shown
