import hashlib

from envbuild.features.diagnose.doctor import probe
from envbuild.features.diagnose.doctor.facts import RepositoryFacts
from envbuild.features.diagnose.doctor.probe import probe_repositories
from envbuild.net.mirrors import Mirrors
from envbuild.net.settings import Settings
from envbuild.store.artifact import Artifact
from envbuild.store.blobs import Store
from tests.support.server import STALLS


def test_sources_are_asked_through_their_mirrors_with_no_login_in_the_answer(server, tmp_path, monkeypatch):
    (tmp_path / "config.yaml").touch()
    monkeypatch.setenv("ENVBUILD_CONFIG", str(tmp_path / "config.yaml"))
    server.files["/good/a.deb"] = b"content"
    secret = server.url.replace("://", "://wei:hunter2@")
    config = Settings(defaults=False, mirrors={"up": (f"{secret}/bad", f"{secret}/good"), "down": (secret,)})
    store = Store(tmp_path / "store")
    files = [
        Artifact(
            kind="deb",
            name="a",
            repository=name,
            path="a.deb",
            sha256=hashlib.sha256(name.encode()).hexdigest(),
        )
        for name in ("up", "down")
    ]
    wheel = files[0].model_copy(update={"kind": "pypi", "repository": "url", "sha256": "1" * 64})
    files += [wheel.model_copy(update={"url": url}) for url in (f"{server.url}/good/a.deb", "local:0/a.whl")]
    direct, down, up = probe_repositories(store, Mirrors(config), files, count=True)
    assert direct == RepositoryFacts(server.url.removeprefix("http://"), None, 1)
    assert up == RepositoryFacts("up", None, 1)
    assert "HTTP 404" in down.trouble
    assert "hunter2" not in down.trouble
    assert not store.root.exists()


def test_a_silent_source_is_given_up_on(server, tmp_path, monkeypatch):
    monkeypatch.setattr(probe, "_SECONDS", 0.1)
    server.always = STALLS["silent"]
    mirrors = Mirrors(Settings(defaults=False, mirrors={"r": (server.url,)}))
    file = Artifact(kind="deb", name="a", repository="r", path="a.deb", sha256="1" * 64)
    (facts,) = probe_repositories(Store(tmp_path), mirrors, [file], count=False)
    assert "no answer in 0.1 s" in facts.trouble
