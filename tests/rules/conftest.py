from tests.store.conftest import open_rig, rig, settings  # noqa: F401
