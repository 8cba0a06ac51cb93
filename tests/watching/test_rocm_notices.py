"""What the maintainer is told of newer ROCms, and that the advice plans a build."""

import re
from datetime import date

import pytest

from relbot.config import loading
from relbot.planning.planner import Planner
from relbot.reporting.rocm_notices import rocm_notices
from relbot.rocm import routes
from relbot.upstream import index
from tests.support.sdk import NIGHTLY


@pytest.fixture
def amd(world):
    return world.amd


@pytest.fixture
def planner(world, amd, monkeypatch):
    monkeypatch.setattr(index, "LISTING_MAX_AGE", 0)

    def of(**target):
        world.configure(target)
        return Planner(loading.load(None), date(2026, 12, 25))

    return of


def told(planner):
    return {notice.id: notice.body for notice in rocm_notices(planner)}


def test_a_nightly_is_not_news_until_its_series_changes_or_a_stable_package_has_the_gpu(planner, amd):
    amd.release("10.3.0a20261220", "gfx906").release("10.3.0", "gfx1010").release(
        "10.5.0a20270301", "gfx1010"
    )
    assert told(planner(toolchain="pip", rocm=NIGHTLY)) == {}
    amd.release("10.4.0a20270110", "gfx906").release("10.3.1", "gfx906")
    notices = told(planner(toolchain="pip", rocm=NIGHTLY))
    assert notices.keys() == {"sdk-10.3-gfx906", "sdk-nightly-10.4-gfx906"}
    assert '`rocm: "10.3.1"`' in notices["sdk-10.3-gfx906"]
    assert '`rocm: "10.4.0a20270110"`' in notices["sdk-nightly-10.4-gfx906"]


@pytest.mark.parametrize(("rocm", "ids"), [("10.2.0", ["sdk-10.3-gfx1010"]), ("10.3", []), ("latest", [])])
def test_a_named_stable_sdk_is_told_of_the_next(planner, amd, rocm, ids):
    amd.release("10.3.0", "gfx1010").release("10.4.0", "gfx1030")
    assert list(told(planner(arch="gfx1010", toolchain="pip", rocm=rocm))) == ids


def test_a_nightly_that_expired_before_its_first_build_does_not_stay_silent(planner, amd):
    amd.release("10.3.0a20261220", "gfx906").expire(NIGHTLY)
    (body,) = told(planner(toolchain="pip", rocm=NIGHTLY)).values()
    assert '`rocm: "10.3.0a20261220"`' in body


def test_the_advice_for_a_new_rocm_works_for_the_card(world, planner):
    world.release_until()
    world.rocm.add("therock-10.1")
    body = told(planner(rocm="7.2"))["rocm-10.1"]
    assert "latest" not in body and "install ROCm" not in body
    advised = planner(**dict(re.findall(r'`(toolchain|rocm): "?([\w.]+)"?`', body)))
    assert advised.draft(advised.configured[0], advised.requested(None)).plan.toolchain.rocm == NIGHTLY
    assert 'write `rocm: "10.1"`' in told(planner(arch="gfx1010", rocm="7.2"))["rocm-10.1"]
    assert "toolchain: pip" not in told(planner(arch="gfx803", rocm="6.4"))["rocm-10.1"]


def test_an_index_that_is_down_only_warns(planner, amd, capfd):
    amd.down = True
    assert told(planner(toolchain="pip", rocm=NIGHTLY)) == {}
    assert "would go unnoticed" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ({"rocm": "7.2"}, "stop in preflight"),
        ({"arch": "gfx1010", "rocm": "7.2"}, "`torch.linalg` will run on the CPU"),
        ({"toolchain": "pip", "rocm": "10.2.0"}, "has no packages for gfx906"),
        ({"arch": "gfx803", "toolchain": "pip", "rocm": "latest"}, "has no packages for gfx803"),
        ({"toolchain": "pip", "rocm": NIGHTLY}, None),
        ({"rocm": "6.4", "runtime": "wheel"}, None),
        ({"arch": "gfx1100", "rocm": "7.2"}, None),
        ({"arch": "cpu"}, None),
    ],
)
def test_a_rocm_without_the_cards_code_is_known_offline(planner, amd, target, cause):
    made = planner(**target)
    target = made.configured[0]
    found = routes.named(target.route).shortfall(target, made.recipes)
    assert (cause in found.cause and "toolchain" in found.fix) if cause else found is None
    assert amd.requests == []
