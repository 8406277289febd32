"""A registry's login, from Docker's config file and credential helpers."""

import warnings

import docker.auth
import docker.errors

from envbuild.errors import HostError


def login_header(host: str) -> dict[str, str]:
    """With no login it holds an empty one: engines refuse a push without the header."""
    try:
        with warnings.catch_warnings():
            # A missing helper is also raised, and once is enough.
            warnings.simplefilter("ignore")
            login = docker.auth.load_config().resolve_authconfig(host)
    except (docker.errors.DockerException, ValueError, KeyError, AttributeError) as error:
        missing = error.__cause__ if "not installed" in str(error) else None
        # Nothing else is quoted, since a helper's output may hold the secret.
        raise HostError(
            f"cannot read the login for {host}: {missing or 'the config or its credential helper is broken'}",
            f"Correct Docker's config.json (in ~/.docker or DOCKER_CONFIG), or run `docker login {host}`.",
        ) from None
    return {"X-Registry-Auth": docker.auth.encode_header(login or {}).decode()}
