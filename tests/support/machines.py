"""Lays out the files of a machine with AMD GPUs, as the kernel and ROCm's packages do.

machine = Machine(tmp_path / "root").use(monkeypatch)
machine.add_gpu("gfx1010", name="AMD Radeon RX 5700 XT")
rocm = machine.add_rocm("7.2.0", kernels=["gfx1030"])
"""

import io
import tarfile
from pathlib import Path

_STRAY_VARIABLES = (
    "ROCM_PATH",
    "ROCM_HOME",
    "HSA_OVERRIDE_GFX_VERSION",
    "HIP_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "CUDA_VISIBLE_DEVICES",
    "ROCBLAS_TENSILE_LIBPATH",
)


class Machine:
    def __init__(self, root: Path, linux="6.12.48+deb13-amd64"):
        self.root = root
        self.cards = 0
        self.nodes = 0
        self.write("proc/sys/kernel/osrelease", f"{linux}\n")
        self.write("etc/os-release", 'PRETTY_NAME="Debian GNU/Linux 13 (trixie)"\nID=debian\n')

    def use(self, monkeypatch):
        """Make relbot see this machine, and none of the developer's GPU settings."""
        monkeypatch.setenv("RELBOT_SYSROOT", str(self.root))
        for name in _STRAY_VARIABLES:
            monkeypatch.delenv(name, raising=False)
        return self

    def write(self, relative, content=""):
        path = self.root / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
        return path

    def add_card(self, name="", driver="amdgpu"):
        """A card on the PCI bus that the compute driver does not know. Returns its address."""
        self.cards += 1
        address = f"0000:{self.cards + 2:02x}:00.0"
        device = 0x7300 + self.cards
        values = {"vendor": "0x1002", "class": "0x030000", "device": f"{device:#x}", "revision": "0xc1"}
        values["uevent"] = f"DRIVER={driver}" if driver else "PCI_CLASS=30000"
        for file, value in values.items():
            self.write(f"sys/bus/pci/devices/{address}/{file}", f"{value}\n")
        if name:
            table = self.root / "usr/share/libdrm/amdgpu.ids"
            earlier = table.read_text() if table.exists() else "# List of AMDGPU IDs\n\n1.0.0\n"
            self.write(table, f"{earlier}{device:X},\tC1,\t{name}\n")
        return address

    def add_gpu(self, arch, name="", *, devices=True, atomics=True, **properties):
        """`devices=False` leaves out /dev, as in a container that was not given the GPU."""
        address = self.add_card(name)
        if not self.nodes:
            self._add_node(cpu_cores_count=16, simd_count=0, gfx_target_version=0, drm_render_minor=0)
        digits = arch.removeprefix("gfx")
        minor = 127 + self.cards
        defaults = {
            "cpu_cores_count": 0,
            "simd_count": 80,
            "gfx_target_version": int(digits[:-2]) * 10000 + int(digits[-2], 16) * 100 + int(digits[-1], 16),
            "vendor_id": 0x1002,
            "location_id": (self.cards + 2) << 8,
            "domain": 0,
            "drm_render_minor": minor,
        }
        link = f"type 2\nnode_from {self.nodes}\nnode_to 0\nflags {1 if atomics else 13}\n"
        self.write(f"sys/class/kfd/kfd/topology/nodes/{self.nodes}/io_links/0/properties", link)
        self._add_node(**(defaults | properties))
        if devices:
            self.write("dev/kfd")
            self.write(f"dev/dri/renderD{minor}")
        return address

    def add_rocm(self, version, path="opt/rocm", *, kernels=()):
        """AMD's layout, with rocBLAS kernels for the architectures in `kernels`."""
        self.write(f"{path}/.info/version", f"{version}\n")
        (self.root / path / "lib/rocblas/library").mkdir(parents=True, exist_ok=True)
        for arch in kernels:
            for name in kernel_names(arch):
                self.write(f"{path}/lib/rocblas/library/{name}", f"system {name}")
        return self.root / path

    def _add_node(self, **properties):
        lines = "".join(f"{name} {value}\n" for name, value in properties.items())
        self.write(f"sys/class/kfd/kfd/topology/nodes/{self.nodes}/properties", lines)
        self.nodes += 1


def kernel_names(arch):
    contraction = "TensileLibrary_Type_SS_Contraction_l_Ailk_Bjlk_Cijk_Dijk"
    return [
        f"Kernels.so-000-{arch}.hsaco",
        f"{contraction}_fallback.dat",
        f"{contraction}_fallback_{arch}.hsaco",
        f"TensileLibrary_lazy_{arch}.dat",
    ]


def kernel_archive(path: Path, arch, folder=""):
    """A .tar.gz with the file names that rocBLAS has for `arch`."""
    with tarfile.open(path, "w:gz") as tar:
        for name in kernel_names(arch):
            content = f"archived {name}".encode()
            member = tarfile.TarInfo(f"{folder}{name}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return path
