"""A front for docker-registry 2.8 that adds what newer registries have: the referrers API, and more rules."""

import json
import threading
from collections import defaultdict
from urllib.parse import parse_qsl, urlencode, urlsplit

import requests

from tests.support.registry import _Relaying
from tests.support.server import LoopbackServer

INDEX = "application/vnd.oci.image.index.v1+json"


class Front(LoopbackServer):
    def __init__(self, registry, *, has_api=False, is_conditional=False):
        super().__init__(_Handler)
        self.registry = registry
        self.address = f"127.0.0.1:{self.server_port}"
        self.has_api = has_api
        self.is_conditional = is_conditional
        self.page_size = 100
        self.referrers = defaultdict(dict)
        """The entries of each repository and subject, by their digests."""
        self.refusal = lambda reference, manifest: None
        """Gives the status and the code with which a manifest is refused, or None."""
        self.after_write = lambda reference: None
        self.writing = threading.Lock()

    def handle_error(self, *_):
        """Clients try TLS first."""


class _Handler(_Relaying):
    def _reply(self, status, headers, body=b""):
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            if name != "Transfer-Encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def _forward(self, method, body=None, **headers):
        own = {name: ", ".join(self.headers.get_all(name)) for name in self.headers}
        own |= {"Transfer-Encoding": None, "Content-Length": None, "If-None-Match": None}
        url = f"http://{self.server.registry.address}{self.path}"
        return requests.request(method, url, headers=own | headers, data=body, timeout=60)

    def do_GET(self):
        body, address = self._body(), urlsplit(self.path)
        name, kind, reference = f"/{address.path}".rsplit("/", 2)
        if kind == "referrers" and self.server.has_api:
            self._list(self.server.referrers[name, reference].values(), address)
        elif kind == "manifests" and self.command == "PUT":
            with self.server.writing:
                self._write(name, reference, body)
        else:
            answer = self._forward(self.command, body)
            self._reply(answer.status_code, answer.headers, answer.content)

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def _list(self, entries, address):
        query, headers = dict(parse_qsl(address.query)), {"Content-Type": INDEX}
        if wanted := query.get("artifactType"):
            entries = [one for one in entries if one["artifactType"] == wanted]
            headers["OCI-Filters-Applied"] = "artifactType"
        start = int(query.get("start", 0))
        end = start + self.server.page_size
        if end < len(entries):
            headers["Link"] = f'<{address.path}?{urlencode(query | {"start": end})}>; rel="next"'
        page = {"schemaVersion": 2, "mediaType": INDEX, "manifests": list(entries)[start:end]}
        self._reply(200, headers, json.dumps(page).encode())

    def _write(self, name, reference, body):
        front, manifest = self.server, json.loads(body)
        if refusal := front.refusal(reference, manifest):
            errors = {"errors": [{"code": refusal[1], "message": "not here"}]}
            self._reply(refusal[0], {"Retry-After": "0"}, json.dumps(errors).encode())
            return
        if front.is_conditional and ("If-Match" in self.headers or "If-None-Match" in self.headers):
            current = self._forward("HEAD", Accept=INDEX).headers.get("ETag")
            if current != self.headers["If-Match"]:
                self._reply(412, {})
                return
        answer = self._forward("PUT", body)
        if answer.ok and front.has_api and (subject := manifest.get("subject")):
            digest = answer.headers["Docker-Content-Digest"]
            front.referrers[name, subject["digest"]][digest] = {
                "mediaType": manifest["mediaType"],
                "digest": digest,
                "size": len(body),
                "artifactType": manifest.get("artifactType") or manifest["config"]["mediaType"],
                "annotations": manifest.get("annotations", {}),
            }
            answer.headers["OCI-Subject"] = subject["digest"]
        front.after_write(reference)
        self._reply(answer.status_code, answer.headers, answer.content)
