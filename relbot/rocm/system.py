"""The route through a ROCm that is installed on the runner or in its image. Downloaders bring their own."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from relbot import containers
from relbot.config.targets import BuildTarget
from relbot.errors import BuildError
from relbot.machine.rocm import Rocm, find_installations
from relbot.model.names import TORCH
from relbot.model.notice import Notice
from relbot.model.plan import Plan, Toolchain
from relbot.model.recipe import Kernels
from relbot.model.spelling import LATEST, fits_rocm, is_exact, series
from relbot.recipes.query import Query
from relbot.recipes.registry import Recipes
from relbot.rocm import distribution, images, kernel_supply, libraries
from relbot.rocm.newer import STAY, is_news
from relbot.rocm.route import BuildMachine, Delivery, Resolution, Route, Shortfall, Sources, Survey, Tools
from relbot.rocm.toolchain import with_rocm
from relbot.upstream.table import known_releases
from relbot.upstream.unbuildable import NotYetError, UnsupportedError
from relbot.upstream.view import UpstreamView

SYSTEM, PACKED = "system", "packed"
_IMAGES_TO_TRY = 6


class SystemRocm(Route):
    name = SYSTEM
    description = "the runner's own ROCm"
    toolchain = "system"
    keys = frozenset({"rocm", "runtime", "rocm-path", "kernels"})
    uses_runners_rocm = True

    def resolve(self, target: BuildTarget, sources: Sources, *, prebuilt_torch: bool) -> Resolution:
        rocm, image = _version_and_image(target, sources.upstream)
        lacking = self.shortfall(replace(target, rocm=rocm), sources.recipes)
        if lacking and lacking.stops_build == "certain":
            raise UnsupportedError(f"{lacking.cause} {lacking.fix}")
        route = SYSTEM if prebuilt_torch else self.name  # somebody else's torch loads no runtime of ours
        return Resolution(Toolchain(route=route, rocm=rocm, rocm_path=target.settings.rocm_path, image=image))

    def shortfall(self, target: BuildTarget, recipes: Recipes) -> Shortfall | None:
        rocm, recommended = target.rocm or LATEST, recipes.recommended(target.archs)
        kernels = _missing_kernels(target, rocm, recipes)
        if kernels is None or recommended is None:
            return None
        version = "the latest ROCm" if rocm == LATEST else f"ROCm {rocm}"
        cause = f"AMD's packages of {version} have no code for {' or '.join(kernels.archs)}."
        fix = f"Write {recommended.keys} in the target. {recommended.advice}".strip()
        has_archive = target.settings.kernels or kernels.archive
        if target.in_container and images.is_amds(target.settings.image) and not has_archive:
            return Shortfall(f"{cause} AMD's image holds those packages.", fix, "certain")
        if self.ships_rocm:  # one packs a ROCm that is not AMD's
            return None
        if has_archive:
            cost = "The kernel archive mends matrix products, but most of `torch.linalg` will run on the CPU."
            return Shortfall(f"{cause} {cost}", fix, "no")
        cost = "The build will stop in preflight, unless the runner's ROCm is from another source."
        return Shortfall(f"{cause} {cost}", fix, "likely")

    def notices(
        self, target: BuildTarget, configured: Sequence[BuildTarget], sources: Sources
    ) -> Iterator[Notice]:
        """Tells of a newer ROCm, in one notice for all the targets that are held to an installed one."""
        fixed = [other for other in configured if other.route in (SYSTEM, PACKED) and _has_fixed_rocm(other)]
        fixed = [other for other in fixed if other.rocm != LATEST]
        if target not in fixed or not (versions := sources.upstream.rocm_versions()):
            return
        newest = series(versions[0])
        rows = dict.fromkeys(
            f"- `{other.arch}` on ROCm {other.rocm}: {_how_to_move(other, newest, sources.recipes)}"
            for other in fixed
            if is_news(newest, other, configured)
        )
        if rows:
            listed = "\n".join(rows)
            body = f"These targets have a fixed ROCm, so relbot builds them as before:\n\n{listed}\n\n{STAY}"
            yield Notice(f"rocm-{newest}", f"ROCm {newest} is out", body)

    def provision(self, machine: BuildMachine, env: Mapping[str, str], *, download: bool) -> Tools:
        return distribution.adapt(with_rocm(env, _find(machine.plan)), machine.work.rocm_shim)

    def survey(self, machine: BuildMachine, rocm: Rocm) -> Survey:
        attached = kernel_supply.collect(machine, rocm, machine.plan.kernels)
        otherwise = "Or name an archive of kernels with the target's 'kernels'."
        found = libraries.usable_gaps(machine.plan, rocm, attached, otherwise)
        return Survey(attached, found)

    def deliver(self, machine: BuildMachine, tools: Tools, survey: Survey) -> Delivery:
        if not (survey.kernels and tools.rocm):
            return Delivery()
        package, wheel = kernel_supply.package(machine, tools.rocm, survey.kernels)
        return Delivery((package,), (wheel,))


def fits(found: str, wanted: str) -> bool:
    """Whether `found` is in the series, or is the exact version, that `wanted` names."""
    have, want = re.findall(r"\d+", found)[:3], wanted.split(".")
    return have[: len(want)] == want[: len(have)]  # some installations tell only their series


def _find(plan: Plan) -> Rocm:
    toolchain = plan.toolchain
    wanted = toolchain.rocm or plan.key.rocm or ""
    installed = find_installations(Path(toolchain.rocm_path) if toolchain.rocm_path else None)
    for rocm in installed:
        if fits(rocm.version, wanted):
            return rocm
    found = ", ".join(f"{rocm.version} in {rocm.path}" for rocm in installed) or "none"
    remedy = (
        f"Install ROCm {wanted}, say where it is with the target's 'rocm-path', change the target's 'rocm', "
        "or set 'toolchain: pip' to let relbot install it."
    )
    if toolchain.image:
        remedy = containers.how_to_enter(toolchain.image, gpu=plan.gpu_test)
    raise BuildError(f"The plan needs ROCm {wanted}; this machine has {found}.", remedy)


def _has_fixed_rocm(target: BuildTarget) -> bool:
    """Whether a new ROCm takes a visit to the runner, or a new image name."""
    image = target.settings.image
    return not target.in_container or (image is not None and "{" not in image)


def _version_and_image(target: BuildTarget, upstream: UpstreamView) -> tuple[str, str | None]:
    asked, template = target.rocm or LATEST, target.settings.image
    if _has_fixed_rocm(target):
        return series(_tagged(LATEST, upstream)[0]) if asked == LATEST else asked, template
    if is_exact(asked):
        return asked, images.image_for(template, Version(asked))
    versions = _tagged(asked, upstream)[:_IMAGES_TO_TRY]
    for version in versions:
        if upstream.read_once(images.exists, image := images.image_for(template, version)):
            return str(version), image
    raise NotYetError(
        f"The image {images.image_for(template, versions[0])} does not exist yet.",
        "Wait, or set the target's `image`.",
    )


def _tagged(asked: str, upstream: UpstreamView) -> list[Version]:
    if versions := [version for version in upstream.rocm_versions() if fits_rocm(version, asked)]:
        return versions
    what = "no ROCm" if asked == LATEST else f"no ROCm {asked}"
    raise NotYetError(
        f"There is {what} among ROCm's tags.", "Check the target's `rocm`, and `upstream.rocm`."
    )


def _missing_kernels(target: BuildTarget, rocm: str, recipes: Recipes) -> Kernels | None:
    """The target's rocBLAS kernels that, by the recipes, AMD's system packages of this ROCm lack."""
    if rocm == LATEST:  # the newest series that the recipes know stands for it
        if (sdk := recipes.recommended(target.archs, "pip")) is None:
            return None
        rocm = series(sdk.rocm)
    torch, settings = str(max(known_releases(TORCH))), target.settings
    query = Query(target.archs, torch, target.python, rocm, settings.os, drop_rules=settings.drop_rules)
    return recipes.resolve(query).kernels


def _how_to_move(target: BuildTarget, newest: str, recipes: Recipes) -> str:
    recommended = recipes.recommended(target.archs)
    if not _missing_kernels(target, newest, recipes):
        return (
            f'install ROCm {newest} on its runner (or name its image) and write `rocm: "{newest}"`. '
            "With `toolchain: pip` and `rocm: latest`, a new ROCm needs no visit to the runner."
        )
    lacking = f"AMD's packages of ROCm {newest} have no code for it."
    if recommended is None or recommended.toolchain != "pip":
        return f"{lacking} Move only to a ROCm that somebody has built for this GPU."
    return f"{lacking} {recommended.keys} give it a recent ROCm that has, with no visit to the runner."
