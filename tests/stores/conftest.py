from tests.support.stores import hub, pauses, store  # noqa: F401
