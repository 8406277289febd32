"""Debian's docker-registry on loopback, in an image that envbuild builds; and a relay that breaks pushes."""

import base64
import http.client
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import bcrypt
import requests
from testcontainers.core.container import DockerContainer
from testcontainers.core.wait_strategies import LogMessageWaitStrategy

MATRIX = """
    environments:
      registry: {apt: [docker-registry]}
"""
_CONFIG = {
    "version": "0.1",
    "storage": {"filesystem": {"rootdirectory": "/tmp/registry"}},
    "http": {"addr": "127.0.0.1:0", "relativeurls": True},
}
_START = "printenv CONFIG >/tmp/config; printenv USERS >/tmp/users; exec docker-registry serve /tmp/config"
_MANIFESTS = (
    "application/vnd.docker.distribution.manifest.v2+json, application/vnd.oci.image.manifest.v1+json"
)


class Registry:
    def __init__(self, box, login):
        self.login = login
        self.address = re.search(r"listening on ([\d.:]+)", b"".join(box.get_logs()).decode())[1]

    def _get(self, path):
        url = f"http://{self.address}/v2/{path}"
        return requests.get(url, auth=self.login, headers={"Accept": _MANIFESTS}, timeout=60)

    def tags(self, name):
        return sorted(self._get(f"{name}/tags/list").json().get("tags") or ())

    def manifest(self, name, tag):
        return self._get(f"{name}/manifests/{tag}").json()

    def config(self, name, tag):
        return self._get(f"{name}/blobs/{self.manifest(name, tag)['config']['digest']}").json()

    def docker_config(self, password=None):
        user, own = self.login
        auth = base64.b64encode(f"{user}:{password or own}".encode()).decode()
        return json.dumps({"auths": {self.address: {"auth": auth}}})


@contextmanager
def running(image, login=None):
    config, users = dict(_CONFIG), "none"
    if login:
        config["auth"] = {"htpasswd": {"realm": "test", "path": "/tmp/users"}}
        users = f"{login[0]}:{bcrypt.hashpw(login[1].encode(), bcrypt.gensalt(4)).decode()}"
    # The host's network, since an engine without privileges has no other.
    box = DockerContainer(image, command=["sh", "-c", _START], network_mode="host")
    box.with_envs(CONFIG=json.dumps(config), USERS=users)
    with box.waiting_for(LogMessageWaitStrategy("listening on")):
        yield Registry(box, login)


class Relay(ThreadingHTTPServer):
    """Passes requests on to a registry, and notes the blobs that are uploaded."""

    def __init__(self, registry):
        super().__init__(("127.0.0.1", 0), _Relaying)
        self.registry = registry
        self.address = f"127.0.0.1:{self.server_port}"
        self.uploads = []
        self.refuse = lambda method, path: False
        self.cut = lambda method, path: False

    def handle_error(self, *_):
        """Engines try TLS first."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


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
