"""The miniature carries GPU code but never runs it."""

from torch import _C


def is_available():
    return False


def device_count():
    return 0


def get_arch_list():
    return (_C._cuda_getArchFlags() or "").split()
