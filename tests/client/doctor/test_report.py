import pytest

from relbot.client.doctor import examination
from relbot.client.doctor.report import anonymous, checks_as_markdown
from relbot.model.manifest import CheckResult, Measurement, Verification
from relbot.model.operators import OperatorResult, WorkloadResult
from relbot.model.reroutes import Reroute
from relbot.startup.settings import Settings
from tests.client.doctor.conftest import OURS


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
    outcome = relbot("doctor", "--python", environment.prefix, "--check", "--report")
    assert outcome.code == 5
    assert "| Imports | passed | torch 2.10.0+rocm7.2.gfx1010 |" in outcome.out
    assert "| LAPACK | failed |" in outcome.out  # the stand-in cannot compute
    assert "`failed-checks`" in outcome.out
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


@pytest.fixture
def rerouted(healthy, environment):
    reroutes = [Reroute(operator="cumsum", remedy="cpu"), Reroute(operator="topk", remedy="refuse")]
    Settings("a-release", OURS, reroutes).write_into(environment.site)


def test_reroutes_are_listed_and_switching_one_off_is_a_warning(rerouted, relbot, environment, monkeypatch):
    listed = relbot("doctor", "--python", environment.prefix).out
    assert "Reroutes     cumsum runs on the CPU\n             topk raises an error\n" in listed
    assert "reroutes-off" not in listed
    monkeypatch.setenv("RELBOT_REROUTES_OFF", "topk")
    result = relbot("doctor", "--python", environment.prefix, "--json").json
    assert {one["operator"]: one["switched_off"] for one in result["reroutes"]} == {
        "cumsum": False,
        "topk": True,
    }
    [warning] = [one for one in result["findings"] if one["id"] == "reroutes-off"]
    assert "the reroutes of topk, so" in warning["cause"]


def test_the_reroutes_of_a_replaced_torch_are_not_listed(rerouted, relbot, environment):
    environment.install_torch("2.11.0+rocm7.2")
    assert relbot("doctor", "--python", environment.prefix, "--json").json["reroutes"] == []


def test_check_sums_thousands_of_operators_up_in_a_few_lines(rerouted, relbot, environment, monkeypatch):
    def result(name, state, detail=""):
        return OperatorResult(name=name, dtype="float16", state=state, detail=detail)

    def workload(id, title, *names):
        return WorkloadResult(id=id, title=title, state="passed", operators=[f"{n} float16" for n in names])

    verification = Verification(
        checks=(),
        operators=(
            *(result(f"operator{number}", "passed") for number in range(2000)),
            result("cumsum", "passed"),
            result("silu", "wrong", "For float16[9], the result is off"),
        ),
        workloads=(workload("diffusion", "Images", "silu"), workload("speech", "Speech", "cumsum")),
        sweeps=(WorkloadResult(id="samples", title="Samples", state="untested", detail="no expecttest"),),
    )
    monkeypatch.setattr(examination, "run_checks", lambda *_, **__: verification)
    outcome = relbot("doctor", "--python", environment.prefix, "--check")
    assert outcome.code == 5
    assert len(outcome.out.splitlines()) < 30
    for words in (
        "2,000 right, 1 right by a reroute, 1 WRONG",
        "torch's own samples did not run: no expecttest",
        "Images: WRONG in silu (float16)",
        "Speech: right",
        "error: torch gives wrong results in silu (float16). silu: For float16[9], the result is off.",
    ):
        assert words in outcome.out


@pytest.mark.parametrize(("card", "findings"), [("NVIDIA H100", []), (None, ["no-gpu", "not-a-rocm-torch"])])
def test_a_cuda_torch_is_a_fault_unless_it_has_a_card(doctor, environment, monkeypatch, card, findings):
    environment.install_torch("2.10.0+cu128", hip=None, cuda="12.8")
    monkeypatch.setattr(examination, "run_checks", lambda *_, **__: Verification(checks=(), card=card))
    assert list(doctor("--check")) == findings
