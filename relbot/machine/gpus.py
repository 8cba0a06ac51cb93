"""Reads the AMD GPUs from the kernel's compute (KFD) topology."""

import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from relbot.machine import sysroot

WSL_ADVICE = (
    "In WSL, ROCm needs AMD's current Windows driver and its bridge library, librocdxg, and serves only "
    "recent cards (AMD lists RDNA3 and later). `rocminfo` must list the card. Older ones need Linux itself."
)

_NODES = "sys/class/kfd/kfd/topology/nodes"
_NAME_TABLES = ("opt/amdgpu/share/libdrm/amdgpu.ids", "usr/share/libdrm/amdgpu.ids")
_AMD = 0x1002
_PCIE_LINK = 2
_NO_ATOMICS = 0b1100  # link flags: neither of 32 bits, nor of 64
_PROPERTY = re.compile(r"^(\w+) (\d{1,20})$", re.MULTILINE | re.ASCII)

_NO_DXG = (
    "This is WSL, and there is no /dev/dxg. Install AMD's Windows driver and use WSL 2 (`wsl --update`). "
    "In a container, pass it in with `--device /dev/dxg`."
)

_Properties = dict[str, int]


@dataclass(frozen=True)
class Gpu:
    arch: str
    index: int  # as ROCR_VISIBLE_DEVICES counts, and HIP_VISIBLE_DEVICES while the former is unset
    integrated: bool
    name: str
    pci_address: str = ""
    uuid: str = ""  # as ROCR_VISIBLE_DEVICES takes it; not every GPU has one
    atomics: bool = True  # False if the kernel says that its PCIe link has none
    node: int = 0  # its number in the topology, where the processor counts too
    mes_firmware: int | None = None  # the version of its scheduler's firmware, from RDNA3 on


def find_gpus(root: Path | None = None) -> list[Gpu]:
    """Lists the GPUs with their real architectures, whatever HSA_OVERRIDE_GFX_VERSION says."""
    root = sysroot.resolve(root)
    nodes = _gpu_nodes(root)
    # The runtime skips, and does not count, a GPU that was not passed into its container.
    reachable = [found for found in nodes if _usable(_render_device(root, found))]
    return [
        _describe(root, found, index)
        for index, found in enumerate(reachable or nodes)
        if found.get("gfx_target_version")
    ]


def in_wsl(root: Path | None = None) -> bool:
    """Whether this is WSL, where Windows drives the GPU through /dev/dxg and the kernel lists none."""
    root = sysroot.resolve(root)
    by_name = "microsoft" in sysroot.read(root / "proc/sys/kernel/osrelease").lower()
    return (by_name or os.access(root / "dev/dxg", os.F_OK)) and not _gpu_nodes(root)


def access_problem(root: Path | None = None) -> str | None:
    """Says why this user cannot compute on an AMD GPU, and the remedy. None if nothing is in the way."""
    root = sysroot.resolve(root)
    if in_wsl(root):
        return None if os.access(root / "dev/dxg", os.F_OK) else _NO_DXG
    kfd = root / "dev/kfd"
    nodes = _gpu_nodes(root)
    passing_in = "In a container, pass it in with `--device /dev/kfd --device /dev/dri`."
    if not kfd.exists():
        on_host = "" if nodes else "Load the amdgpu driver with `sudo modprobe amdgpu`. "
        return f"There is no /dev/kfd. {on_host}{passing_in}"
    if not _usable(kfd):
        return _permission_problem(kfd, root)
    devices = [_render_device(root, found) for found in nodes]
    if not devices or any(map(_usable, devices)):
        return None
    if present := [device for device in devices if device.exists()]:
        return _permission_problem(present[0], root)
    return f"There is no /dev/dri/{devices[0].name}. {passing_in}"


def is_integrated(arch: str) -> bool:
    return arch in _integrated_archs()


def arch_name(target_version: int) -> str:
    """Turns 90010 into `gfx90a`: the kernel counts in decimal, but a name ends in two hex digits."""
    return f"gfx{target_version // 10000}{target_version // 100 % 100:x}{target_version % 100:x}"


def cards_without_compute(root: Path | None = None) -> list[str]:
    """Lists the PCI addresses of AMD GPUs that the compute driver has not taken on."""
    root = sysroot.resolve(root)
    nodes = [_properties(node) for node in (root / _NODES).glob("*")]
    if not all(nodes):  # a container is told nothing of the other GPUs, not even their addresses
        return []
    known = {_pci_address(found) for found in nodes if found.get("simd_count")}
    return [
        device.name
        for device in sorted((root / "sys/bus/pci/devices").glob("*"))
        if sysroot.read(device / "vendor") == f"{_AMD:#x}"
        and sysroot.read(device / "class").startswith(("0x03", "0x12"))  # display, accelerator
        and device.name not in known
    ]


def driver_of(pci_address: str, root: Path | None = None) -> str | None:
    """Returns the kernel driver that has the card, if any has."""
    events = sysroot.read(sysroot.resolve(root) / "sys/bus/pci/devices" / pci_address / "uevent")
    match = re.search(r"^DRIVER=(\S+)", events, re.MULTILINE)
    return match[1] if match else None


def driver_parameter(name: str, root: Path | None = None) -> str:
    """Returns the value of one of the amdgpu module's parameters; empty if it is not loaded."""
    return sysroot.read(sysroot.resolve(root) / "sys/module/amdgpu/parameters" / name)


def _gpu_nodes(root: Path) -> list[_Properties]:
    folders = sorted((root / _NODES).glob("[0-9]*"), key=lambda node: (len(node.name), node.name))
    return [
        found | {"no_atomics": _lacks_atomics(node), "node": int(node.name)}
        for node in folders
        if node.name.isdecimal() and (found := _properties(node)).get("simd_count")
    ]


def _lacks_atomics(node: Path) -> bool:
    links = map(_properties, node.glob("io_links/*"))
    return any(link.get("type") == _PCIE_LINK and link.get("flags", 0) & _NO_ATOMICS for link in links)


def _properties(node: Path) -> _Properties:
    return {name: int(value) for name, value in _PROPERTY.findall(sysroot.read(node / "properties"))}


def _describe(root: Path, found: _Properties, index: int) -> Gpu:
    arch = arch_name(found["gfx_target_version"])
    address = _pci_address(found)
    return Gpu(
        arch=arch,
        index=index,
        integrated=bool(found.get("cpu_cores_count")) or is_integrated(arch),
        name=_retail_name(root, address) or f"AMD GPU ({arch})",
        pci_address=address,
        uuid=f"GPU-{found['unique_id']:016x}" if found.get("unique_id") else "",
        atomics=not found["no_atomics"],
        node=found["node"],
        mes_firmware=_mes_firmware(root, address),
    )


def _mes_firmware(root: Path, address: str) -> int | None:
    stated = sysroot.read(root / "sys/bus/pci/devices" / address / "fw_version/mes_fw_version")
    # The higher bits number the firmware's interface.
    return int(stated, 16) & 0xFFF or None if re.fullmatch(r"0x[0-9a-f]+", stated) else None


def _pci_address(found: _Properties) -> str:
    location = found.get("location_id", 0)
    return f"{found.get('domain', 0):04x}:{location >> 8:02x}:{location >> 3 & 0x1F:02x}.{location & 7}"


def _retail_name(root: Path, address: str) -> str:
    device = root / "sys/bus/pci/devices" / address
    wanted = [sysroot.read(device / name).removeprefix("0x").upper() for name in ("device", "revision")]
    for table in _NAME_TABLES:
        for line in sysroot.read(root / table).splitlines():
            fields = [field.strip() for field in line.split(",", 2)]
            if len(fields) == 3 and fields[:2] == wanted:
                return fields[2]
    return sysroot.read(device / "product_name")


@cache
def _integrated_archs() -> frozenset[str]:
    from ruamel.yaml import YAML

    return frozenset(YAML(typ="safe", pure=True).load(Path(__file__).with_name("integrated.yml")))


def _render_device(root: Path, found: _Properties) -> Path:
    return root / f"dev/dri/renderD{found.get('drm_render_minor', 0)}"


def _usable(device: Path) -> bool:
    return os.access(device, os.R_OK | os.W_OK)


def _permission_problem(device: Path, root: Path) -> str:
    return (
        f"This user may not use /{device.relative_to(root).as_posix()}. Run "
        "`sudo usermod -aG render,video $USER`, then log in again or restart the runner's service."
    )
