"""Damages real sections, libraries and wheels, in a way that a seed repeats."""

import random
import struct
from functools import cache

from relbot.inspection import bundles, elf, pe, report
from relbot.inspection.findings import UnreadableError
from relbot.inspection.region import Region
from relbot.inspection.wheels import inspect_wheels
from tests.inspection import samples

TARGETS = ("bundles", "binaries", "wheels")

_EDGES = (0, 1, 24, 255, 4096, 0xFFFF, 2**31 - 1, 2**32 - 1, 2**63, 2**64 - 1)
_LANDMARKS = (b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB", b"PK\1\2", b"PK\3\4", b"PK\5\6", b"PE\0\0", b"GLIBC_")


def attempt(target, seed, folder):
    """`read` or `refused`. Anything else that happens is a fault."""
    chance = random.Random(seed)
    try:
        if target == "bundles":
            bundles.walk(Region.of(_damaged(chance.choice(_sections()), chance)))
        elif target == "binaries":
            reader, content = chance.choice(_binaries())
            reader.read("library", Region.of(_damaged(content, chance)))
        else:
            return _attempt_wheel(chance, folder)
    except UnreadableError:
        return "refused"
    return "read"


def _attempt_wheel(chance, folder):
    def damage_metadata(files):
        name = chance.choice([name for name in files if ".dist-info/" in name])
        files[name] = _damaged(files[name], chance)

    inside = chance.random() < 0.5
    requires = ["torch (>=2.1); python_version >= '3.9'", "rocm[libraries]==7.2.0"]
    wheel = samples.torch_wheel(folder, "nogpu", requires=requires, then=damage_metadata if inside else None)
    if not inside:
        wheel.write_bytes(_damaged(wheel.read_bytes(), chance))
    inspection = inspect_wheels([wheel])
    assert list(report.as_lines(inspection)) and report.as_data(inspection)
    return "read" if inspection.files[0].identity else "refused"


def _damaged(content, chance):
    data = bytearray(content)
    # Most bytes are code that nothing parses, so aim at the headers.
    starts = [0, len(data) - 2200, *(data.find(mark, chance.randrange(len(data))) for mark in _LANDMARKS)]
    for _ in range(chance.randint(1, 4)):
        start = chance.choice([start for start in starts if start >= 0])
        at = (start + chance.randrange(chance.choice([48, 200, 2200]))) % (len(data) or 1)
        kind = chance.random()
        if kind < 0.45:
            data[at : at + 1] = chance.randbytes(1)
        elif kind < 0.9:
            width = chance.choice([2, 4, 8])
            data[at : at + width] = struct.pack("<Q", chance.choice(_EDGES))[:width]
        elif kind < 0.95:
            del data[at:]
        else:
            data[at:at] = chance.randbytes(chance.randint(1, 30))
    return bytes(data)


@cache
def _sections():
    real = [samples.fatbin(path.name) for path in sorted(samples.DATA.glob("hip*.so"))]
    plain = samples.plain_bundle(["gfx906", "gfx1010"])
    return [*real, samples.section_of(samples.compressed_bundle(plain, 1, method) for method in (0, 1))]


@cache
def _binaries():
    names = {"hip52_two_tu": elf, "hip64_compressed": elf, "hip52_windows.dll": pe}
    return [(reader, samples.sample(name)) for name, reader in names.items()]
