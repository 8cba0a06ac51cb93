from tests.support.installing import amd_index, environment, rival, web  # noqa: F401
