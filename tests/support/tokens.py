"""A token service for docker-registry, of the kind that hosted registries have."""

import base64
import json
import secrets
import ssl
import time
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlsplit

import trustme
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding

from tests.support.server import LoopbackServer


def _encoded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=")


class TokenService(LoopbackServer):
    """Grants what is asked for, and no more, to the login and to the identity token. Others may only pull."""

    NAME = "test"

    def __init__(self, login):
        super().__init__(_Granting)
        self.url = f"http://127.0.0.1:{self.server_port}/token"
        self.basic = "Basic " + base64.b64encode(":".join(login).encode()).decode()
        self.identity_token = secrets.token_hex(8)
        signer = trustme.CA(key_type=trustme.KeyType.RSA)
        self.authority = signer.cert_pem.bytes().decode()
        self._key = serialization.load_pem_private_key(signer.private_key_pem.bytes(), None)

    def signed(self, scopes, allowed=("pull", "push")):
        now = int(time.time())
        access = [
            {"type": kind, "name": name, "actions": [one for one in actions.split(",") if one in allowed]}
            for kind, name, actions in (scope.split(":") for scope in scopes)
        ]
        chain = [base64.b64encode(ssl.PEM_cert_to_DER_cert(self.authority)).decode()]
        header = {"typ": "JWT", "alg": "RS256", "x5c": chain}
        claims = {"iss": self.NAME, "aud": self.NAME, "nbf": now - 60, "exp": now + 600, "access": access}
        claims["jti"] = secrets.token_hex(8)
        text = b".".join(_encoded(json.dumps(part).encode()) for part in (header, claims))
        return (text + b"." + _encoded(self._key.sign(text, padding.PKCS1v15(), hashes.SHA256()))).decode()


class _Granting(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _grant(self, asked, is_known, allowed=("pull", "push")):
        token = self.server.signed(" ".join(asked.get("scope", ())).split(), allowed)
        body = json.dumps({"token": token, "access_token": token} if is_known else {}).encode()
        self.send_response(200 if is_known else 401)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        asked = parse_qs(urlsplit(self.path).query)
        if login := self.headers["Authorization"]:
            self._grant(asked, login == self.server.basic)
        else:
            self._grant(asked, True, allowed=("pull",))

    def do_POST(self):
        asked = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self._grant(asked, asked.get("refresh_token") == [self.server.identity_token])
