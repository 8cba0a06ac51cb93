import pytest

from relbot.client.doctor.report import anonymous, checks_as_markdown
from relbot.model.manifest import CheckResult, Measurement, Verification


@pytest.mark.parametrize(
    ("private", "public"),
    [
        ("/srv/people/someone/venv", "~/venv"),
        ("/srv/people/someone2/venv", "/srv/people/someone2/venv"),
        ('File "/home/other/x.py", line 1', 'File "~/x.py", line 1'),
        ("in /home/other and so on", "in ~ and so on"),
        ("in /home/other and /opt/rocm", "in ~ and /opt/rocm"),
        ("/var/home/other/lib:/run/media/other/disk", "~/lib:~/disk"),
        ("C:\\Users\\Some One\\venv", "~\\venv"),
        ("'C:\\\\Users\\\\other\\\\venv'", "'~\\\\venv'"),
        ("/data/someone-ml/venv Someone@box", "/data/USER-ml/venv USER@box"),
        ("someone may read /opt/rocm", "someone may read /opt/rocm"),
    ],
)
def test_names_and_homes_are_taken_out(monkeypatch, private, public):
    monkeypatch.setenv("HOME", "/srv/people/someone")
    monkeypatch.setenv("USER", "someone")
    assert anonymous(private) == public


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_the_report_holds_the_fault_but_nothing_private(
    healthy, relbot, environment, monkeypatch, tmp_path, form
):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USER", "someone")
    monkeypatch.setenv("LD_LIBRARY_PATH", "/home/someone/lib:/scratch/someone/lib")
    monkeypatch.setenv("TORCH_HUB_TOKEN", "short")
    monkeypatch.setenv("EDITOR", "private-editor")
    environment.install_torch(first="raise OSError('``` cannot read /scratch/someone/weights')")
    report = relbot("doctor", "--python", environment.prefix, "--report", *form).out
    assert "cannot read /scratch/USER/weights" in report
    for private in (str(tmp_path), "someone", "short", "private-editor"):
        assert private not in report
    if not form:
        for fact in (
            "RX 5700 XT",
            "7.2.0",
            "2.10.0+rocm7.2.gfx1010",
            "LD_LIBRARY_PATH=~/lib",
            "````text\nTraceback",
        ):
            assert fact in report


def test_checks_run_in_the_environment_and_their_failures_become_findings(healthy, relbot, environment):
    outcome = relbot("doctor", "--python", environment.prefix, "--check")
    assert outcome.code == 5
    assert "| Imports | passed | torch 2.10.0+rocm7.2.gfx1010 |" in outcome.out
    assert "| LAPACK | failed |" in outcome.out  # the stand-in cannot compute
    assert "[failed-checks]" in outcome.out
    assert "numpy (" not in outcome.out  # its absence is no fault
    assert "Nothing ran on a GPU." in outcome.out


def test_checks_are_not_tried_without_torch(machine, relbot, environment):
    outcome = relbot("doctor", "--python", environment.prefix, "--check", "--json")
    assert outcome.json["verification"] is None
    assert "not run" in outcome.err


def test_results_and_the_benchmark_are_tables():
    verification = Verification(
        checks=(CheckResult(id="rnn", title="RNN", on_gpu=True, outcome="failed", detail="a | b\n@c"),),
        benchmark=(Measurement(name="Matmul", value=10500, unit="GFLOPS"),),
        card="AMD Radeon VII",
        card_arch="gfx906",
        kernel="Linux 6.12",
    )
    lines = checks_as_markdown(verification).splitlines()
    assert "Run on AMD Radeon VII (gfx906), Linux 6.12." in lines
    assert "| RNN | failed | a \\| b @\u2060c |" in lines
    assert "| Matmul | 10,500 GFLOPS |" in lines
