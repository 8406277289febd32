"""What a registry's refusals mean, and what the user can do about each."""

import json
from contextlib import suppress

from envbuild.base import logs
from envbuild.errors import HostError
from envbuild.net.retry import Unavailable
from envbuild.net.urls import redact


class TagNotFound(HostError):
    """The registry responded, but has no such tag."""


class PlatformNotFound(HostError):
    """The tag exists, but has no image for the platform."""


class Refused(HostError):
    """The registry answered, and will not do what was asked. Asking again would not help."""


class AccessDenied(Refused):
    """The registry denied access. Some registries also do so for a repository that does not exist yet."""


class TagFixed(Refused):
    """The registry does not let a tag move."""


class Refusal(Unavailable):
    """A response that is not a success, with the registry's code and reason if it gives them."""

    def __init__(self, status: int, body: bytes) -> None:
        self.code = said = ""
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            first = json.loads(body)["errors"][0]
            self.code, said = str(first.get("code")), f": {first['message']}"
        super().__init__(f"HTTP {status}{logs.shorten(redact(logs.printable(said)), 300)}", status)


def failure(verb: str, name: str, error: Unavailable) -> HostError:
    """Return the error for a request that failed. `name` starts with the registry's host."""
    cause, host = f"cannot {verb} {name}: {error}", name.partition("/")[0]
    code = error.code if isinstance(error, Refusal) else ""
    # The specification has no code for this. ECR says TAG_INVALID, and others speak of immutability.
    if code and (code == "TAG_INVALID" or "immutab" in str(error).partition(": ")[2].lower()):
        return TagFixed(cause, "The registry does not let this tag move. Exempt it from that rule there.")
    if error.status in (401, 403):
        rights = "pull" if verb == "pull" else "pull and push"
        return AccessDenied(cause, f"Run `docker login {host}` as someone who may {rights} there.")
    if code == "NAME_UNKNOWN":
        return Refused(cause, "Create the repository first: this registry does not do so on a push.")
    if error.status == 413:
        return Refused(cause, "Raise the limit on a request's size in the registry, or in its proxy.")
    if str(error).startswith("HTTP 429"):
        return HostError(cause, "The registry limits its rate. Wait, or log in, and run it again.")
    if isinstance(error, Refusal) or str(error).startswith("HTTP 5"):
        # With 502, 503 and 504, it is a proxy that answers.
        kind = HostError if str(error).startswith(("HTTP 502", "HTTP 503", "HTTP 504")) else Refused
        return kind(cause, "Check the address and the registry's own log, and run it again.")
    return HostError(
        cause,
        "Check the address, and envbuild's proxy, certificates and insecure_registries (docs/network.md). "
        "Then run it again: finished layers are kept.",
    )
