"""Debian's docker-registry on loopback, in an image that envbuild builds; and a relay that breaks pushes."""

import base64
import gzip
import http.client
import json
import re
import socket
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from urllib.parse import urljoin

import bcrypt
import requests
from testcontainers.core.container import DockerContainer
from testcontainers.core.wait_strategies import LogMessageWaitStrategy

from envbuild.engine.client import error_in, messages_in
from envbuild.image.archive import digest_of
from envbuild.store import tarstream
from tests.support.server import LoopbackServer

MATRIX = """
    environments:
      registry: {apt: [docker-registry]}
"""
_CONFIG = {
    "version": "0.1",
    "storage": {"filesystem": {"rootdirectory": "/tmp/registry"}},
    "http": {"addr": "127.0.0.1:0", "relativeurls": True},
}
_START = (
    "printenv CONFIG >/tmp/config; printenv TRUSTED >/tmp/trusted; exec docker-registry serve /tmp/config"
)
DOCKER_TYPES = (
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.container.image.v1+json",
    "application/vnd.docker.image.rootfs.diff.tar.gzip",
)
OCI_TYPES = (
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.oci.image.config.v1+json",
    "application/vnd.oci.image.layer.v1.tar+gzip",
)
_MANIFESTS = ", ".join(
    [
        DOCKER_TYPES[0],
        OCI_TYPES[0],
        "application/vnd.docker.distribution.manifest.list.v2+json",
        "application/vnd.oci.image.index.v1+json",
    ]
)


class Registry:
    def __init__(self, box, login, tokens):
        self.login = login
        self.tokens = tokens
        self.container = box.get_wrapped_container().id
        port = re.search(r"listening on \S*:(\d+)", b"".join(box.get_logs()).decode())[1]
        self.address = f"127.0.0.1:{port}"

    def _request(self, method, name, path, headers=(), **options):
        headers = {"Accept": _MANIFESTS, **dict(headers)}
        if self.tokens:
            headers["Authorization"] = f"Bearer {self.tokens.signed([f'repository:{name}:pull,push'])}"
        url = urljoin(f"http://{self.address}/v2/{name}/", path)
        login = None if self.tokens else self.login
        return requests.request(method, url, auth=login, headers=headers, timeout=60, **options)

    def _upload(self, name, media_type, blob):
        place = self._request("POST", name, "blobs/uploads/").headers["Location"]
        self._request("PUT", name, place, params={"digest": digest_of(blob)}, data=blob).raise_for_status()
        return {"mediaType": media_type, "digest": digest_of(blob), "size": len(blob)}

    def add_image(self, name, tag, architecture, labels, types=DOCKER_TYPES):
        """Publish an image with one tiny layer, which nothing can run. Return its ID."""
        layer = tarstream.data("file", f"{name} {tag}".encode()) + tarstream.END
        config = {
            "os": "linux",
            "architecture": architecture,
            "config": {"Labels": labels},
            "rootfs": {"type": "layers", "diff_ids": [digest_of(layer)]},
        }
        manifest = {
            "schemaVersion": 2,
            "mediaType": types[0],
            "config": self._upload(name, types[1], json.dumps(config).encode()),
            "layers": [self._upload(name, types[2], gzip.compress(layer, mtime=0))],
        }
        self.add_manifest(name, tag, manifest)
        return manifest["config"]["digest"]

    def add_manifest(self, name, tag, manifest):
        kind = {"Content-Type": manifest["mediaType"]}
        self._request("PUT", name, f"manifests/{tag}", kind, json=manifest).raise_for_status()

    def images(self, name, tag):
        """The IDs of an index's images, by their architecture."""
        return {
            entry["platform"]["architecture"]: self.manifest(name, entry["digest"])["config"]["digest"]
            for entry in self.manifest(name, tag)["manifests"]
        }

    def all_tags(self, name):
        return sorted(self._request("GET", name, "tags/list").json().get("tags") or ())

    def tags(self, name):
        """Without the fallback tags of referrers."""
        return [tag for tag in self.all_tags(name) if not tag.startswith("sha256-")]

    def manifest(self, name, tag):
        return self._request("GET", name, f"manifests/{tag}").json()

    def config(self, name, tag):
        return self._request("GET", name, f"blobs/{self.manifest(name, tag)['config']['digest']}").json()

    def docker_config(self, password=None):
        user, own = self.login
        auth = base64.b64encode(f"{user}:{password or own}".encode()).decode()
        return json.dumps({"auths": {self.address: {"auth": auth}}})


@contextmanager
def running(image, login=None, tokens=None, *, apart=False):
    """With `tokens`, a TokenService checks the login. Otherwise the registry does, if there is one.

    With `apart`, it has a network of its own for `inner_docker` to share, with the same address in both.
    """
    config, trusted = dict(_CONFIG), "none"
    if tokens:
        names = {"realm": tokens.url, "service": tokens.NAME, "issuer": tokens.NAME}
        config["auth"], trusted = {"token": names | {"rootcertbundle": "/tmp/trusted"}}, tokens.authority
    elif login:
        config["auth"] = {"htpasswd": {"realm": "test", "path": "/tmp/trusted"}}
        trusted = f"{login[0]}:{bcrypt.hashpw(login[1].encode(), bcrypt.gensalt(4)).decode()}"
    # By default the host's network, since an engine without privileges has no other.
    box = DockerContainer(image, command=["sh", "-c", _START], network_mode="bridge" if apart else "host")
    if apart:
        with socket.create_server(("127.0.0.1", 0)) as unused:
            port = unused.getsockname()[1]
        config["http"] = {"addr": f":{port}", "relativeurls": True}
        box.ports[str(port)] = ("127.0.0.1", port)
    box.with_envs(CONFIG=json.dumps(config), TRUSTED=trusted)
    with box.waiting_for(LogMessageWaitStrategy("listening on")):
        yield Registry(box, login, tokens)


def engine_push(engine, image, repository, tag):
    """Have the engine push an image, as `docker push` and earlier releases of envbuild do."""
    engine.tag(image, f"{repository}:{tag}")
    options = {"params": {"tag": tag, "tlsVerify": "false"}, "headers": {"X-Registry-Auth": "e30="}}
    try:
        response = engine.request("POST", f"images/{repository}/push", stream=True, **options)
        assert not list(filter(None, map(error_in, messages_in(response))))
    finally:
        engine.untag(f"{repository}:{tag}")


class Relay(LoopbackServer):
    """Passes requests on to a registry, and notes the blobs that are uploaded."""

    def __init__(self, registry):
        super().__init__(_Relaying)
        self.registry = registry
        self.address = f"127.0.0.1:{self.server_port}"
        self.uploads = []
        self.refuse = lambda method, path: False
        self.cut = lambda method, path: False
        self.answer = lambda method, path, headers: None
        """May return a status, headers and a body, which are then sent in place of the registry's."""

    def handle_error(self, *_):
        """Engines try TLS first."""


class _Relaying(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def handle(self):
        if self.rfile.peek(1)[:1].isalpha():
            super().handle()

    def _body(self):
        if "chunked" not in self.headers.get("Transfer-Encoding", ""):
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def _reply(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers:
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        relay = self.server
        if relay.cut(self.command, self.path):
            return
        body = self._body()
        if own := relay.answer(self.command, self.path, self.headers):
            self._reply(own[0], ({"Content-Length": len(own[2])} | own[1]).items(), own[2])
            return
        if relay.refuse(self.command, self.path):
            refusal = json.dumps({"errors": [{"code": "DENIED", "message": "over quota"}]})
            self._reply(403, [("Content-Type", "application/json")], refusal.encode())
            return
        headers = {name: value for name, value in self.headers.items() if name != "Transfer-Encoding"}
        headers["Accept"] = ", ".join(self.headers.get_all("Accept", ["*/*"]))
        connection = http.client.HTTPConnection(relay.registry.address, timeout=120)
        connection.request(self.command, self.path, body, headers)
        answer = connection.getresponse()
        if self.command == "PUT" and "/blobs/" in self.path and answer.status == 201:
            relay.uploads.append(answer.headers["Docker-Content-Digest"])
        self._reply(answer.status, answer.getheaders(), answer.read())
        connection.close()

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_GET
