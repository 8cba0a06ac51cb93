"""Prints the Vulkan devices that can compute, as JSON, in the loader's order.

It runs apart from relbot, because a driver can crash the process that loads it.
"""

import ctypes
import json
import sys
from ctypes import byref, c_char, c_uint32, c_uint64, c_void_p

_INSTANCE_CREATE_INFO = 1
_CPU_DEVICE = 4
_COMPUTE_QUEUE = 2


class _InstanceInfo(ctypes.Structure):
    _fields_ = (("type", c_uint32), ("rest", c_uint64 * 8))


class _Properties(ctypes.Structure):
    _fields_ = (("ids", c_uint32 * 4), ("type", c_uint32), ("name", c_char * 256), ("rest", c_uint64 * 128))


class _QueueFamily(ctypes.Structure):
    _fields_ = (("flags", c_uint32), ("rest", c_uint32 * 5))


def main() -> None:
    loader = ctypes.CDLL("vulkan-1.dll" if sys.platform == "win32" else "libvulkan.so.1")
    instance, count, found = c_void_p(), c_uint32(), []
    # With no driver, the loader makes no instance.
    if loader.vkCreateInstance(byref(_InstanceInfo(_INSTANCE_CREATE_INFO)), None, byref(instance)) == 0:
        loader.vkEnumeratePhysicalDevices(instance, byref(count), None)
        handles = (c_void_p * count.value)()
        loader.vkEnumeratePhysicalDevices(instance, byref(count), handles)
        for device in map(c_void_p, handles[: count.value]):
            properties = _Properties()
            loader.vkGetPhysicalDeviceProperties(device, byref(properties))
            if _computes(loader, device):
                name = properties.name.decode(errors="replace")
                found.append({"name": name, "software": properties.type == _CPU_DEVICE})
    print(f"\n{json.dumps(found)}")  # a driver may have printed too


def _computes(loader: ctypes.CDLL, device: c_void_p) -> bool:
    count = c_uint32()
    loader.vkGetPhysicalDeviceQueueFamilyProperties(device, byref(count), None)
    families = (_QueueFamily * count.value)()
    loader.vkGetPhysicalDeviceQueueFamilyProperties(device, byref(count), families)
    return any(family.flags & _COMPUTE_QUEUE for family in families)


if __name__ == "__main__":
    main()
