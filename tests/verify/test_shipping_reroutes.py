"""`relbot verify` ships what the mending loop finds. The gate's verdicts depend on the installed settings."""

import runpy

import pytest

from relbot.model.operators import OperatorReport, OperatorResult
from relbot.publish import packages
from relbot.startup.settings import Settings
from tests.verify.test_pipeline import card, dist, failure, index, machine, manifest, seal  # noqa: F401

REFUSAL = "Refused: _fft_r2c is refused by the release the-tag"


@pytest.fixture
def fault(monkeypatch, card):  # noqa: F811
    def plant(name, right_by=None):
        def measure(runner, only=()):
            files = runner.prober.python.parents[1].glob("**/relbot_settings/release.py")
            remedy = next((row[1] for file in files for row in runpy.run_path(file)["REROUTES"]), "none")
            state = {right_by: "passed", "refuse": "error"}.get(remedy, "wrong")
            detail = REFUSAL if remedy == "refuse" else "It is off."
            result = OperatorResult(name=name, dtype="int64", state=state, detail=detail, cases=("sizes/a",))
            return OperatorReport(operators=(result,))

        monkeypatch.setattr("relbot.verify.operator_gate.measure", measure)

    return plant


def sealed(dist):  # noqa: F811
    Settings.of(manifest(seal(dist)).plan, ()).write_wheel(dist)
    return seal(dist, gpu_test=True)


def test_a_wrong_operator_ships_rerouted_and_stays_so_when_verified_again(relbot, dist, fault, script):  # noqa: F811
    fault("_fft_r2c", right_by="cpu")
    wrong = {"errors": {"fp32": [1, "it"]}}
    script.set({"fft": [wrong, wrong, None]})
    assert "Rerouted or refused: _fft_r2c." in relbot("verify", sealed(dist)).out
    verified = manifest(dist)
    assert [(one.operator, one.remedy) for one in verified.reroutes] == [("_fft_r2c", "cpu")]
    assert verified.verification.operators[0].state == "rerouted" and not verified.unexcused_failures
    (wheel,) = dist.glob("relbot_settings-*")
    assert not list(packages.settings_faults(wheel, verified))
    assert (
        f"relbot_settings-{verified.with_role('settings')[0].version}" in script.runs("fft")[-1]["installed"]
    )
    assert relbot("verify", dist, "--no-gpu").code == 0
    assert manifest(dist).reroutes == verified.reroutes


def test_a_check_that_meets_a_refusal_does_not_block(relbot, dist, fault, script):  # noqa: F811
    fault("_fft_r2c")
    script.set({"fft": ["abort", "abort", {"failure": REFUSAL}]})
    assert "1 called a refused operator" in relbot("verify", sealed(dist)).out
    assert manifest(dist).reroutes[0].refuses and not manifest(dist).unexcused_failures


def test_a_core_operator_with_no_right_gpu_kernel_blocks_and_leaves_no_reroute(relbot, dist, fault):  # noqa: F811
    fault("mm", right_by="cpu")
    assert relbot("verify", sealed(dist)).code == 5
    assert "no remedy makes the core operator mm right in int64:\n[mm in int64] It is off." in failure(dist)
    assert manifest(dist).verification.blocking_operators and not manifest(dist).reroutes
