"""Asks the doctor's questions about a build that is not installed yet, for `relbot install` to warn."""

import os
from collections.abc import Iterator
from dataclasses import replace

from relbot.client.doctor import examination, rocm
from relbot.client.doctor.facts import of_machine
from relbot.client.doctor.findings import Finding
from relbot.client.doctor.torch_build import TorchBuild
from relbot.client.doctor.trial import Trial
from relbot.client.environment.installed import InstalledRelease
from relbot.machine.python import Interpreter
from relbot.model.catalogue import Build
from relbot.model.names import TORCH, ReleaseTag
from relbot.rocm import kernels


def forecast(build: Build, source: str, interpreter: Interpreter) -> Iterator[Finding]:
    """Finds what would keep the build from working on this machine, as far as that shows without torch."""
    key, version, tag = build.key, build.versions.get(TORCH, ""), ReleaseTag.parse(build.tag)
    assert tag
    facts = replace(
        of_machine(interpreter, Trial(build.runtime_env | dict(os.environ))),
        torch=TorchBuild(version, "ROCm", key.rocm, "system", key.gpus, interpreter.site_packages / TORCH),
        release=InstalledRelease(
            tag, build.versions, source, runtime_env=build.runtime_env, requirements=build.requirements
        ),
    )
    yield from rocm.missing_libraries(facts)
    if not key.gpus:
        return
    kernels_come = build.brings_rocm or bool(build.with_role("kernels"))
    if kernels_come and os.environ.get(kernels.VARIABLE):
        cause = f"{kernels.VARIABLE} is set, and hides the release's rocBLAS kernels."
        yield Finding("missing-rocblas-kernels", cause, "Unset it.")
    if not build.brings_rocm:
        yield from rocm.wrong_rocm(facts)
        yield from rocm.gpu_support(facts, kernels_come=kernels_come)
    for question in (*(examination.OF_THE_DRIVER if facts.has_kfd else ()), *examination.OF_THE_GPU):
        if question not in (rocm.wrong_rocm, rocm.gpu_support):
            yield from question(facts)
