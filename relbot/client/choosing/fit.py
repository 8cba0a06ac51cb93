"""Picks the best build that fits, or says what is nearest and why it does not."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from relbot import console, text
from relbot.client.choosing.sources import REMEDY, ReleaseSource
from relbot.client.choosing.target_machine import TargetMachine, Wishes
from relbot.errors import RelbotError
from relbot.model.catalogue import STANDING_WORDS, Build
from relbot.model.names import TORCH, BuildKey, ReleaseTag
from relbot.presentation import ranking
from relbot.presentation.notes.requirements import official_advice
from relbot.stores.builds import UnreadableReleaseError

_NEAREST = 3


class NothingFitsError(RelbotError):
    """The source has no build for this machine."""


def choose(source: ReleaseSource, machine: TargetMachine, official_wheels: Mapping[str, str]) -> Build:
    """Picks the best standing build that fits. One for more of the machine's GPUs comes first."""

    def served(tag: ReleaseTag) -> int:
        return len(set(machine.archs).intersection(tag.key.archs))

    candidates = list(filter(served, ranking.best_tags_first(source.ledger.published)))
    candidates.sort(key=lambda tag: (-served(tag), source.ledger.standing(tag) == "demoted"))
    for tag in candidates:
        if any(_key_misfits(tag.key, machine)):  # these need no request
            continue
        if reason := _why_not_offered(source, tag) or _why_unusable(source, tag):
            console.log(f"Passing over {tag}: {text.one_line(reason)}")
        elif not any(_build_misfits(source.read(tag), machine)):
            return source.read(tag)
    raise _nothing_fits(source, machine, candidates, official_wheels)


def choose_among(tags: list[ReleaseTag], source: ReleaseSource, machine: TargetMachine) -> Build:
    """Picks the first of the releases that the user named that can be installed, withdrawn or not."""
    lines = [f"That release does not fit {machine}:"]
    for tag in tags:
        # Whoever names a release may install its ROCm later.
        asked = replace(machine, wishes=Wishes(rocm=tag.key.rocm, torch=tag.key.torch))
        if reasons := _misfits(source, tag, asked):
            lines.append(f"  {tag}: {text.one_line('; '.join(reasons))}")
            continue
        if tag in source.ledger.yanked:
            console.warn(f"{tag} was withdrawn: {text.one_line(source.yank_reason(tag))}")
        elif caution := STANDING_WORDS[source.ledger.standing(tag)]:
            console.warn(f"{tag} is not the current build. {caution}")
        return source.read(tag)
    remedy = _other_python(tags[0].key, machine) or "`--release latest` takes one that fits."
    raise NothingFitsError("\n".join(lines), remedy)


def _why_not_offered(source: ReleaseSource, tag: ReleaseTag) -> str:
    if tag in source.ledger.yanked:
        return f"it was withdrawn: {source.yank_reason(tag)}"
    standing = source.ledger.standing(tag)
    return "" if source.ledger.is_offered(tag) else f"it takes --release {tag}. {STANDING_WORDS[standing]}"


def _why_unusable(source: ReleaseSource, tag: ReleaseTag) -> str:
    try:
        build = source.read(tag)
    except UnreadableReleaseError as problem:
        return f"it cannot be read. {problem.message}"
    missing = " or ".join(build.manual_steps)
    return missing and f"it has no package for {missing}, and its own notes have the commands: {build.url}"


def _misfits(source: ReleaseSource, tag: ReleaseTag, machine: TargetMachine) -> list[str]:
    reasons = [*_key_misfits(tag.key, machine), _why_unusable(source, tag)]
    if tag.key.os == machine.os:
        with suppress(UnreadableReleaseError):
            reasons += _build_misfits(source.read(tag), machine)
    return list(filter(None, reasons))


def _key_misfits(key: BuildKey, machine: TargetMachine) -> Iterator[str]:
    python = machine.interpreter
    if key.os != machine.os:
        yield f"it is for {key.os.capitalize()}"
    if key.python != python.version:
        yield f"it needs Python {key.python}, and this environment has {python.version}"
    elif python.implementation != "CPython" or python.free_threaded:
        other = "a free-threaded one" if python.free_threaded else python.implementation
        yield f"it needs plain CPython, not {other}"
    yield from machine.wishes.unmet_by(key)
    if key.preview and not machine.wishes.torch:
        yield f"it is a preview, which takes --torch {key.torch}"


def _build_misfits(build: Build, machine: TargetMachine) -> Iterator[str]:
    key, python, floors = build.key, machine.interpreter, build.requirements
    if key.rocm and not (build.brings_rocm or machine.wishes.rocm or machine.rocm_of(key.rocm)):
        present = machine.rocm_versions or "none"
        yield f"it needs ROCm {key.rocm}, and this machine has {present} (--rocm {key.rocm} overrides this)"
    endings = (f"_{python.platform.partition('_')[2]}.whl", "-any.whl")
    if foreign := [wheel.name for wheel in build.with_role("main") if not wheel.name.endswith(endings)]:
        yield f"it is for {foreign[0].removesuffix('.whl').rpartition('-')[2]}, not {python.platform}"
    if floors.glibc and key.os == "linux" and _numbers(python.glibc or "") < _numbers(floors.glibc):
        yield f"it needs glibc {floors.glibc}, and this system has {python.glibc or 'another C library'}"
    if floors.glibcxx and machine.glibcxx and _numbers(machine.glibcxx) < _numbers(floors.glibcxx):
        floor = floors.glibcxx.removeprefix("GLIBCXX_")
        yield f"it needs a libstdc++ with GLIBCXX_{floor}, and this system's ends at {machine.glibcxx}"
    prebuilt = build.prebuilt_torch
    if prebuilt and not prebuilt.url and python.installed.get(TORCH) != prebuilt.version:
        yield f"it holds only companions, so {prebuilt.name} must be installed first"


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"[0-9]{1,9}", version)]


def _other_python(key: BuildKey, machine: TargetMachine) -> str:
    if key.python == machine.interpreter.version:
        return ""
    return f"For Python {key.python}, run `uv venv --seed --python {key.python}` and install there."


def _nothing_fits(
    source: ReleaseSource, machine: TargetMachine, candidates: list[ReleaseTag], official: Mapping[str, str]
) -> NothingFitsError:
    served = [arch for arch in machine.archs if official.get(arch)]
    remedies = [f"An official wheel serves {arch}: {official_advice(official[arch])}" for arch in served]
    if not source.ledger.published:
        return NothingFitsError(f"{source.name} has published no builds.", "\n".join([*remedies, REMEDY]))
    lines = [f"No build at {source.name} fits {machine}."]
    if nearest := _nearest(source, machine, candidates):
        lines.append("The nearest:")
        for tag in nearest:
            reasons = filter(None, [*_misfits(source, tag, machine), _why_not_offered(source, tag)])
            lines.append(f"  {tag.key.title}: {text.one_line('; '.join(reasons))}")
        remedies.insert(0, _other_python(nearest[0].key, machine))
    else:
        others = "; ".join(sorted({tag.key.arch for tag in ranking.offered(source.ledger)}))
        lines.append(f"It has builds for: {others or 'nothing that was not withdrawn'}.")
    if source.issues_url:
        remedies.append(f"Ask for a build at {source.issues_url}/new/choose")
    else:
        target = f"--arch {','.join(machine.archs)} --python {machine.interpreter.version}"
        remedies.append(f"`relbot run --store DIR {target}` builds one.")
    return NothingFitsError("\n".join(lines), "\n".join(filter(None, remedies)))


def _nearest(source: ReleaseSource, machine: TargetMachine, candidates: list[ReleaseTag]) -> list[ReleaseTag]:
    """Picks a few releases for different machines. It goes by their tags, so that only those are read."""

    def distance(tag: ReleaseTag) -> tuple[bool, int]:
        misfits = len(list(_key_misfits(tag.key, machine)))
        return tag.key.os != machine.os, misfits + int(not source.ledger.is_offered(tag))

    different: dict[object, ReleaseTag] = {}
    for tag in sorted(candidates, key=distance):
        different.setdefault((tag.key.python, tag.key.rocm, tag.key.os, tag.key.preview), tag)
    return list(different.values())[:_NEAREST]
