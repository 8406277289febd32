import pytest


@pytest.fixture(autouse=True)
def _own_store_and_settings(tmp_path_factory, monkeypatch):
    """A unit test starts with an empty store, and never reads the developer's settings."""
    folder = tmp_path_factory.mktemp("home")
    (folder / "config.yaml").touch()
    monkeypatch.setenv("ENVBUILD_CACHE", str(folder / "cache"))
    monkeypatch.setenv("ENVBUILD_CONFIG", str(folder / "config.yaml"))
