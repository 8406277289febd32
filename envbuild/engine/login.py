"""Read a registry's credentials from Docker's config file and credential helpers."""

import warnings

import docker.auth
import docker.errors

from envbuild.errors import HostError


def login_header(host: str) -> dict[str, str]:
    """Return the X-Registry-Auth header for a registry.

    If there are no credentials, the header holds an empty login, because engines refuse a push without it.
    """
    try:
        with warnings.catch_warnings():
            # A missing helper causes both a warning and an exception. Report only the exception.
            warnings.simplefilter("ignore")
            login = docker.auth.load_config().resolve_authconfig(host)
    except (docker.errors.DockerException, ValueError, KeyError, AttributeError) as error:
        missing = error.__cause__ if "not installed" in str(error) else None
        # Quote no other error, because a credential helper's output may contain the secret.
        raise HostError(
            f"cannot read the login for {host}: {missing or 'the config or its credential helper is broken'}",
            f"Correct Docker's config.json (in ~/.docker or DOCKER_CONFIG), or run `docker login {host}`.",
        ) from None
    return {"X-Registry-Auth": docker.auth.encode_header(login or {}).decode()}
