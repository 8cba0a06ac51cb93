"""Chooses the ROCm that a target is built with."""

from packaging.version import Version

from relbot.errors import UsageError
from relbot.model.names import TORCH
from relbot.model.plan import Toolchain
from relbot.model.recipe import Kernels
from relbot.model.runtime import Runtime
from relbot.model.spelling import LATEST, fits_rocm, is_exact, is_nightly, series
from relbot.planning.sdk_choice import choose_sdk
from relbot.planning.targets import BuildTarget
from relbot.planning.unbuildable import NotYetError
from relbot.recipes.catalogue import Recipes
from relbot.recipes.query import Query
from relbot.upstream.images import image_for
from relbot.upstream.table import known_releases
from relbot.upstream.view import UpstreamView

_IMAGES_TO_TRY = 6


def choose_toolchain(
    target: BuildTarget, upstream: UpstreamView, catalogue: Recipes, copy: Runtime | None = None
) -> Toolchain:
    """Chooses the target's ROCm. `copy` is our published copy of the nightly that the target names."""
    settings = target.settings
    if target.rocm is None:
        in_image = settings.toolchain == "container" and settings.image
        return Toolchain(kind="container", image=settings.image) if in_image else Toolchain()
    if settings.toolchain == "pip":
        return choose_sdk(target, upstream, catalogue.recommended(target.archs), copy)
    if is_nightly(target.rocm):
        raise UsageError(
            f"ROCm {target.rocm} is a nightly of AMD's pip SDK, but the target for {target.arch} has "
            f"`toolchain: {settings.toolchain}`.",
            f"Write `toolchain: pip`, or name the installed ROCm by its series, {series(target.rocm)}.",
        )
    return _installed(target, target.rocm, upstream).model_copy(update={"runtime": settings.runtime})


def known_shortfall(target: BuildTarget, catalogue: Recipes) -> tuple[str, str] | None:
    """The cause and the fix, if the recipes know that the target's ROCm lacks its GPU's code. Offline."""
    recommended, rocm, settings = catalogue.recommended(target.archs), target.rocm, target.settings
    if recommended is None or rocm is None:
        return None
    fix = f"Write {recommended.keys} in the target. {recommended.advice}".strip()
    if settings.toolchain == "pip":
        stable_is_older = rocm != LATEST and Version(series(rocm)) < Version(series(recommended.rocm))
        lacking = recommended.toolchain != "pip" or (
            is_nightly(recommended.rocm) and stable_is_older and not is_nightly(rocm)
        )
        return (f"AMD's pip SDK of ROCm {rocm} has no packages for {target.arch}.", fix) if lacking else None
    kernels = missing_kernels(target, rocm, catalogue) if rocm != LATEST else None
    if kernels is None or settings.runtime == "wheel":  # that key is for a ROCm that is not AMD's
        return None
    has_archive = settings.kernels or kernels.archive
    cause = f"AMD's packages of ROCm {rocm} have no code for {' or '.join(kernels.archs)}. " + (
        "The kernel archive mends matrix products, but `torch.mv` and `torch.linalg` will fail on the GPU."
        if has_archive
        else "The build will stop in preflight, unless the runner's ROCm is from another source."
    )
    return cause, fix


def missing_kernels(target: BuildTarget, rocm: str, catalogue: Recipes) -> Kernels | None:
    """The target's rocBLAS kernels that, by the recipes, AMD's system packages of this ROCm lack."""
    torch, settings = str(max(known_releases(TORCH))), target.settings
    query = Query(target.archs, torch, target.python, rocm, settings.os, drop_rules=settings.drop_rules)
    return catalogue.resolve(query).kernels


def _installed(target: BuildTarget, asked: str, upstream: UpstreamView) -> Toolchain:
    settings = target.settings
    if settings.toolchain == "container" and not has_fixed_rocm(target):
        return _container(asked, settings.image, upstream)
    rocm = series(_tagged(LATEST, upstream)[0]) if asked == LATEST else asked
    image = settings.image if settings.toolchain == "container" else None
    return Toolchain(kind=settings.toolchain, rocm=rocm, rocm_path=settings.rocm_path, image=image)


def has_fixed_rocm(target: BuildTarget) -> bool:
    """Whether a new ROCm takes a visit to the runner, or a new image name."""
    settings = target.settings
    if settings.toolchain == "container":
        return settings.image is not None and "{" not in settings.image
    return settings.toolchain == "system"


def _container(asked: str, template: str | None, upstream: UpstreamView) -> Toolchain:
    if is_exact(asked):
        return Toolchain(kind="container", rocm=asked, image=image_for(template, Version(asked)))
    versions = _tagged(asked, upstream)[:_IMAGES_TO_TRY]
    for version in versions:
        if upstream.image_exists(image := image_for(template, version)):
            return Toolchain(kind="container", rocm=str(version), image=image)
    raise NotYetError(
        f"The image {image_for(template, versions[0])} does not exist yet.",
        "Wait, or set the target's `image`.",
    )


def _tagged(asked: str, upstream: UpstreamView) -> list[Version]:
    if versions := [version for version in upstream.rocm_versions() if fits_rocm(version, asked)]:
        return versions
    what = "no ROCm" if asked == LATEST else f"no ROCm {asked}"
    raise NotYetError(
        f"There is {what} among ROCm's tags.", "Check the target's `rocm`, and `upstream.rocm`."
    )
