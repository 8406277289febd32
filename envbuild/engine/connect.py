"""Find an engine."""

import os

import docker
import docker.errors
import docker.utils

from envbuild.engine.client import Engine
from envbuild.errors import HostError


def connect() -> Engine:
    try:
        return Engine(docker.APIClient(version="auto", timeout=600, **docker.utils.kwargs_from_env()))
    except docker.errors.DockerException as error:
        where = os.environ.get("DOCKER_HOST", "its usual socket")
        raise HostError(f"no engine answers at {where}", "Start Docker, or correct DOCKER_HOST.") from error
