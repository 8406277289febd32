"""Answer a registry's challenge with the login from Docker's config."""

import base64
import re
import threading
from collections.abc import Callable
from functools import cache
from urllib.request import parse_http_list

from pydantic import BaseModel, ValidationError

from envbuild.engine.registries import Login
from envbuild.net.retry import Unavailable
from envbuild.net.urls import is_loopback
from envbuild.registry.connection import Connection, loaded
from envbuild.registry.errors import Refusal


class _Token(BaseModel):
    token: str | None = None
    access_token: str | None = None


class Authorizer:
    """Makes the Authorization headers for one registry, and keeps them until the registry refuses them.

    The caller names the scopes, and not the challenge. A challenge to a read asks only for the right to pull,
    and some registries answer a write with such a token by 403, with no new challenge.
    """

    def __init__(self, connection: Connection, login: Callable[[], Login]) -> None:
        self._connection = connection
        # Reading it may run a credential helper, which an open registry does not need.
        self._login = cache(login)
        self._headers: dict[tuple[str, ...], str] = {}
        self._lock = threading.Lock()

    def header(self, scopes: tuple[str, ...], refused: str | None = None) -> str:
        """Return the header's value, or "" if there is none. `refused` is one that did not work."""
        with self._lock:
            if self._headers.get(scopes, refused) == refused:
                self._headers[scopes] = self._answer(scopes)
            return self._headers[scopes]

    def _answer(self, scopes: tuple[str, ...]) -> str:
        challenge = self._connection.challenge
        if bearer := re.search(r"(?i)(?:^|,)\s*bearer\s+(.*)", challenge):
            pairs = (one.partition("=") for one in parse_http_list(bearer[1]))
            fields = {name.strip().lower(): value.strip(' "') for name, _, value in pairs}
            return f"Bearer {self._token(fields.get('realm') or '', fields.get('service'), scopes)}"
        return self._basic() if re.search(r"(?i)(?:^|,)\s*basic\b", challenge) else ""

    def _basic(self) -> str:
        login = self._login()
        pair = f"{login.user}:{login.password}".encode()
        return f"Basic {base64.b64encode(pair).decode()}" if login.password else ""

    def _token(self, realm: str, service: str | None, scopes: tuple[str, ...]) -> str:
        connection = self._connection
        allows_http = connection.origin.startswith("http:") or is_loopback(connection.host)
        if not realm.startswith(("https://", "http://") if allows_http else "https://"):
            raise Unavailable("it asks for the login at an address that is not HTTPS")
        if refresh_token := self._login().identity_token:
            form = {
                "grant_type": "refresh_token",
                "refresh_token": refresh_token,
                "client_id": "envbuild",
                "service": service,
                "scope": " ".join(scopes),
            }
            response = connection.send("POST", realm, data=form, allow_redirects=False)
        else:
            query = {"service": service, "scope": scopes, "account": self._login().user or None}
            response = connection.send(
                "GET", realm, params=query, headers={"Authorization": self._basic() or None}
            )
        if loaded(response).status_code != 200:
            # OAuth 2 refuses an expired refresh token with 400.
            status = 401 if refresh_token and response.status_code == 400 else response.status_code
            raise Refusal(status, response.content)
        try:
            answer = _Token.model_validate_json(response.content)
        except ValidationError:
            answer = _Token()
        if not re.fullmatch(r"[!-~]+", token := answer.token or answer.access_token or ""):
            raise Unavailable("its token service sent no token")
        return token
