"""The registry has a name that exists only behind a proxy on loopback, so it does not count as local."""

import base64
import json
import os
import select
import socket
import ssl
from contextlib import closing

import pytest
import trustme

from envbuild.base.cancellation import Cancellation
from envbuild.engine.reference import DOCKER_HUB
from envbuild.engine.registries import RegistrySettings, read_login
from envbuild.errors import HostError
from envbuild.net.http import Http
from envbuild.net.settings import Settings
from envbuild.registry.client import Registries
from envbuild.registry.errors import Refusal, TagFixed, failure
from envbuild.registry.manifests import OCI_IMAGE, OCI_INDEX
from envbuild.store.blobs import Store
from tests.support.server import Server

HOST = "registry.invalid"
PATH = "/v2/demo/manifests/cpu"
ENTRY = {"mediaType": OCI_IMAGE, "digest": "sha256:" + "0" * 64, "size": 1}
PLATFORMS = [{"os": "linux", "architecture": "arm64"}, {"os": "unknown", "architecture": "unknown"}]
INDEX = json.dumps({"manifests": [ENTRY | {"platform": one} for one in PLATFORMS]}).encode()


def tunnel_to(server):
    def answer(asker):
        with socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2]))) as far:
            asker.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
            other = {far: asker.connection, asker.connection: far}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(data)

    return answer


@pytest.fixture
def registry(tmp_path, server, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    login = {"auth": base64.b64encode(b"ada:hunter2").decode()}
    (tmp_path / "config.json").write_text(json.dumps({"auths": {HOST: login}}))
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(HOST).configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    with Server(tls) as running:
        server.always = tunnel_to(running)
        running.files[PATH] = (INDEX, OCI_INDEX)
        running.authority, running.tls = authority, tls

        def platforms(*, insecure=False, proxy=server.url, engine=(), **settings):
            http = Http(Settings(proxy=proxy, **settings), Cancellation())
            allowed = RegistrySettings([HOST] if insecure else [], dict(engine))
            with closing(Registries(http, Store(tmp_path / "store"), lambda: allowed)) as registries:
                return registries.repository(f"{HOST}/demo").platforms("cpu")

        running.platforms = platforms
        yield running


def test_envbuilds_proxy_and_ca_bundle_apply(registry, server, tmp_path, monkeypatch):
    with pytest.raises(HostError, match="ca_bundle"):
        registry.platforms()
    assert not registry.requests
    bundle = str(tmp_path / "authority.pem")
    assert registry.platforms(ca_bundle=bundle) == registry.platforms(insecure=True) == ["linux/arm64"]
    monkeypatch.setenv("HTTPS_PROXY", server.url)
    assert registry.platforms(proxy=None, ca_bundle=bundle) == ["linux/arm64"]


def test_the_engines_certificates_for_the_host_apply(registry, tmp_path):
    folder = tmp_path / "docker/certs.d" / HOST
    folder.mkdir(parents=True)
    registry.authority.cert_pem.write_to_path(folder / "ca.crt")
    assert registry.platforms() == ["linux/arm64"]

    registry.authority.configure_trust(registry.tls)
    registry.tls.verify_mode = ssl.CERT_REQUIRED
    client = registry.authority.issue_cert("ada.invalid")
    client.cert_chain_pems[0].write_to_path(folder / "client.cert")
    client.private_key_pem.write_to_path(folder / "client.key")
    assert registry.platforms() == ["linux/arm64"]


def test_the_login_is_sent_neither_in_the_clear_nor_where_a_redirect_leads(registry, tmp_path):
    bundle = str(tmp_path / "authority.pem")
    with Server() as other:
        challenge = f'Bearer realm="{other.url}/token",service="test"'
        registry.always = lambda asker: asker.reply(401, WWW_Authenticate=challenge)
        with pytest.raises(HostError, match="not HTTPS"):
            registry.platforms(ca_bundle=bundle)
        assert not other.requests

    challenge = 'Bearer realm="https://other.invalid/token",service="test"'
    registry.tricks["/v2/"] = [lambda asker: asker.reply(401, WWW_Authenticate='Basic realm="test"')]
    registry.tricks[PATH] = [lambda asker: asker.reply(307, Location="https://other.invalid/moved")]
    with pytest.raises(HostError, match="HTTP 401"):
        registry.platforms(insecure=True)
    sent = [(path, "Authorization" in headers) for path, headers in registry.requests[-2:]]
    assert sent == [(PATH, True), ("/moved", False)]


def test_a_busy_registry_is_asked_again_and_a_web_page_is_a_clear_error(registry, tmp_path):
    bundle = str(tmp_path / "authority.pem")
    registry.tricks[PATH] = [lambda asker: asker.reply(503)]
    assert registry.platforms(ca_bundle=bundle) == ["linux/arm64"]
    registry.files[PATH] = b"<html>Sign in</html>"
    with pytest.raises(HostError, match="not a registry's"):
        registry.platforms(ca_bundle=bundle)


def test_the_engines_proxy_and_insecure_registries_apply_when_the_users_do_not_help(registry, server):
    with Server() as refusing:
        engine = {"HttpsProxy": server.url, "RegistryConfig": {"IndexConfigs": {HOST: {"Secure": False}}}}
        refusing.always = lambda asker: asker.connection.shutdown(socket.SHUT_RDWR)
        assert registry.platforms(proxy=refusing.url, engine=engine) == ["linux/arm64"]


def test_a_tag_that_quay_says_has_expired_is_missing(registry):
    said = {"errors": [{"code": "TAG_EXPIRED", "message": "Tag cpu was deleted or has expired."}]}
    registry.tricks[PATH] = [lambda asker: asker.reply(404, json.dumps(said).encode())]
    assert registry.platforms(insecure=True) == []


def test_an_endless_answer_is_refused(registry):
    registry.files[PATH] = INDEX + b" " * (4 << 20)
    with pytest.raises(HostError, match="more than 4194304 bytes"):
        registry.platforms(insecure=True)


def test_a_redirect_takes_the_proxy_although_the_registry_needs_none(registry, server, tmp_path):
    with Server() as near:
        near.tricks[PATH] = [lambda asker: asker.reply(307, Location=f"https://{HOST}{PATH}")]
        http = Http(Settings(proxy=server.url, ca_bundle=str(tmp_path / "authority.pem")), Cancellation())
        with closing(Registries(http, Store(tmp_path / "store"), None)) as registries:
            repository = registries.repository(near.url.removeprefix("http://") + "/demo")
            assert repository.platforms("cpu") == ["linux/arm64"]


@pytest.mark.parametrize("host", DOCKER_HUB)
def test_a_helper_is_asked_for_docker_hubs_login_by_the_name_that_docker_gives_it(
    tmp_path, monkeypatch, host
):
    helper = tmp_path / "docker-credential-own"
    helper.write_text("""#!/bin/sh\nprintf '{"Username": "%s", "Secret": "s"}' "$(cat)"\n""")
    helper.chmod(0o755)
    (tmp_path / "config.json").write_text('{"credsStore": "own"}')
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert read_login(host).user == "https://index.docker.io/v1/"


@pytest.mark.parametrize(
    ("status", "code", "message"),
    [
        (403, "DENIED", "tag v1 cannot be updated due to immutability settings"),
        (400, "MANIFEST_INVALID", "The repository has enabled tag immutability"),
    ],
    ids=["Docker Hub", "Artifact Registry"],
)
def test_a_tag_that_may_not_move_is_not_blamed_on_the_login(status, code, message):
    refusal = Refusal(status, json.dumps({"errors": [{"code": code, "message": message}]}).encode())
    assert isinstance(failure("push to", f"{HOST}/demo:v1", refusal), TagFixed)
