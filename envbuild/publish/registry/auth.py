"""Answer a registry's challenge with the login that the engine is given too."""

from typing import Any
from urllib.parse import urlsplit

import requests
from oras.auth import TokenAuth
from oras.auth.utils import authHeader, get_basic_auth, parse_auth_header

from envbuild.engine.registries import Login
from envbuild.net.retry import Unavailable
from envbuild.publish.registry.session import refusal


class DockerAuth(TokenAuth):  # type: ignore[misc]
    """An ORAS backend that uses basic or token authentication, whichever the registry asks for.

    ORAS's own backends each know one scheme and no identity tokens, and they keep a token that may only pull.
    """

    def __init__(self, login: Login, session: requests.Session, *, insecure: bool) -> None:
        super().__init__()
        self.session = session
        self.prefix = "http" if insecure else "https"
        self._tls_verify = session.verify
        self._login = login
        self._basic_auth = get_basic_auth(login.user, login.password) if login.password else None

    def authenticate_request(
        self, original: requests.Response, headers: dict[str, str], refresh: bool = False
    ) -> tuple[dict[str, str], bool]:
        """Return the headers with which to repeat a refused request. Raise Unavailable if none can help."""
        challenge = original.headers.get("Www-Authenticate", "")
        scheme = challenge.partition(" ")[0].lower()
        # A redirect may have led to another server, which must not be given the login or say where it goes.
        if all(urlsplit(one.url).netloc == urlsplit(original.url).netloc for one in original.history):
            if scheme == "basic" and self._basic_auth:
                return headers | {"Authorization": f"Basic {self._basic_auth}"}, True
            if scheme == "bearer" and (token := self._new_token(parse_auth_header(challenge))):
                self.token = token
                return headers | self.get_auth_header(), True
        raise refusal(original)

    def _new_token(self, challenge: authHeader) -> Any:
        if not (challenge.realm or "").startswith(("https://", f"{self.prefix}://")):
            raise Unavailable("it asks for the login at an address that is not HTTPS")
        try:
            return (self._redeem if self._login.identity_token else self.request_token)(challenge)
        except (requests.JSONDecodeError, AttributeError):
            raise Unavailable("its token service sent no token") from None

    def _redeem(self, challenge: authHeader) -> Any:
        """Exchange the identity token, which is an OAuth 2 refresh token, for an access token."""
        form = {
            "grant_type": "refresh_token",
            "refresh_token": self._login.identity_token,
            "client_id": "envbuild",
            "service": challenge.service,
            "scope": challenge.scope,
        }
        response = self.session.post(challenge.realm, data=form, allow_redirects=False)
        return response.status_code == 200 and response.json().get("access_token")
