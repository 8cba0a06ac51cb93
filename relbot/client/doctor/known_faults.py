"""Compares the machine with the bad combinations of GPU, Linux, firmware and ROCm in known_faults.yml."""

import re
from collections.abc import Iterator
from pathlib import Path

from packaging.specifiers import SpecifierSet

from relbot import yamlfile
from relbot.client.doctor.facts import Facts
from relbot.client.doctor.findings import Finding, Severity
from relbot.machine import gpus
from relbot.yamlfile import Section


class _Fault(Section):
    id: str
    archs: tuple[str, ...]
    linux: tuple[str, ...] = ()
    rocm: tuple[str, ...] = ()
    mes_firmware: tuple[str, ...] = ()
    unless_set: dict[str, str] = {}
    severity: Severity = "warning"
    cause: str
    fix: str


class _Faults(Section):
    faults: tuple[_Fault, ...]


def bad_combinations(facts: Facts) -> Iterator[Finding]:
    if not (facts.has_kfd and facts.gpus):
        return
    release = re.match(r"\d+\.\d+(\.\d+)?", facts.linux)
    linux, rocm = release[0] if release else None, facts.rocm_series
    for fault in yamlfile.read(Path(__file__).with_suffix(".yml")).parse(_Faults).faults:
        if not (_within(linux, fault.linux) and _within(rocm, fault.rocm)):
            continue
        if any(gpus.driver_parameter(name) == value for name, value in fault.unless_set.items()):
            continue
        firmware = [int(version, 16) for version in fault.mes_firmware]
        for gpu in facts.visible_gpus:
            if gpu.arch in fault.archs and (not firmware or gpu.mes_firmware in firmware):
                cause = fault.cause.format(arch=gpu.arch, linux=linux, rocm=rocm)
                yield Finding(fault.id, cause, fault.fix, fault.severity)
                break


def _within(version: str | None, ranges: tuple[str, ...]) -> bool:
    return not ranges or (version is not None and any(version in SpecifierSet(each) for each in ranges))
