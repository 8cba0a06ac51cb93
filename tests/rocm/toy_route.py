"""A source of ROCm that relbot has never heard of: a vendor whose ROCm is one wheel.

This file and one row of `routes.ROUTES` are all that it takes.
"""

from relbot import wheelfile
from relbot.machine.rocm import find_installations, library_folders
from relbot.model.packages import Package
from relbot.model.plan import Toolchain
from relbot.model.runtime import Runtime
from relbot.rocm import distribution
from relbot.rocm.route import Delivery, LinkedRuntime, Resolution, Route
from relbot.rocm.toolchain import with_rocm

PROJECT = "toy-rocm"
LIBRARIES = ("libhsakmt.so.?", "libhsa-runtime64.so.?", "libamdhip64.so.?")  # each needs those before it
LOADER = """
import ctypes, os
def load(*wanted):
    for name in {names}:
        ctypes.CDLL(os.path.join(os.path.dirname(__file__), "lib", name))
"""


class ToyRoute(Route):
    name = toolchain = "toy"
    description = "the toy vendor's ROCm"
    keys = frozenset({"rocm"})
    ships_rocm = True

    def resolve(self, target, sources, *, prebuilt_torch):
        return Resolution(Toolchain(route=self.name, rocm=target.rocm))

    def provision(self, machine, env, *, download):
        return distribution.adapt(with_rocm(env, find_installations()[0]), machine.work.rocm_shim)

    def deliver(self, machine, tools, survey):
        version, folder = machine.plan.toolchain.rocm, machine.work.scratch / "toy"
        folder.mkdir(parents=True, exist_ok=True)
        places = library_folders(tools.rocm.path)
        found = {path.name: path for name in LIBRARIES for place in places for path in place.glob(name)}
        files = {f"toy_rocm/lib/{name}": path for name, path in found.items()}
        files["toy_rocm/__init__.py"] = LOADER.format(names=list(found)).encode()
        wheel = wheelfile.create(folder, PROJECT, version, "A toy", files, platform="linux_x86_64")
        runtime = Runtime(rocm=version, packages=(Package.of(wheel, "rocm"),))
        [package] = runtime.for_own_release(machine.plan.key.gpus).packages
        linked = LinkedRuntime(package, "toy_rocm", frozenset(found))
        return Delivery((package,), files=(wheel,), rocm=version, linked=linked)

    def is_part(self, project):
        return project == PROJECT

    def has_own_release(self, plan):
        return True
