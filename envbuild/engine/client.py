"""The connection to a container engine, and its operations on what the engine holds."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cached_property
from typing import IO, Any, cast
from urllib.parse import urlsplit

import docker
import docker.errors
import requests
import urllib3

from envbuild.base.versions import major_minor
from envbuild.engine.lease import EngineLease
from envbuild.errors import HostError
from envbuild.net.urls import is_loopback


@contextmanager
def engine_errors() -> Iterator[None]:
    """Convert the errors of the `docker` package and of its connection into HostErrors."""
    try:
        yield
    except docker.errors.APIError as error:
        reason = str(error.explanation or error)
        raise HostError(f"the engine refused: {reason}", way_out_of(reason)) from error
    except (requests.RequestException, urllib3.exceptions.HTTPError, docker.errors.DockerException) as error:
        raise HostError(
            "the connection to the engine broke",
            "Check that it is running, and run the command again: finished layers are kept.",
        ) from error


def way_out_of(reason: str) -> str:
    """Return what the user can do about an engine's error."""
    return "Free some disk (`envbuild clean`)." if "no space left" in reason else "See the engine's own log."


def messages_in(response: requests.Response) -> Iterator[dict[str, Any]]:
    """Yield the progress messages of a response. A line that is not one, such as a proxy's, is an error."""
    for line in filter(bytes.strip, response.iter_lines(chunk_size=None)):
        try:
            message = dict(json.loads(line))
        except (ValueError, TypeError):
            message = {"error": line.decode(errors="replace")}
        yield message


def error_in(message: Mapping[str, Any]) -> str | None:
    """Return the error that one of an engine's progress messages reports, if any.

    API 1.48 deprecates the field `error`. containerd's store reports a failure to unpack as plain output.
    """
    if (output := message.get("stream") or "").startswith("Error unpacking image"):
        return output.strip()
    if detail := message.get("errorDetail"):
        return str(message.get("error") or detail.get("message") or detail)
    return message.get("error") or None


class Engine:
    """An open connection to Docker or Podman. `close` also releases any service that was started for it."""

    def __init__(self, api: docker.APIClient, kind: str = "docker", address: str = "") -> None:
        self.api = api
        self.address = address or api.base_url
        self.kind = kind
        """How the engine was found: docker, podman or embedded."""
        self.cleanup = ExitStack()
        self.lease: EngineLease | None = None

    @cached_property
    def info(self) -> dict[str, Any]:
        """What `docker info` shows."""
        with engine_errors():
            return dict(self.api.info())

    @cached_property
    def uses_containerd_store(self) -> bool:
        return "io.containerd.snapshotter" in str(self.info.get("DriverStatus"))

    @cached_property
    def _about(self) -> dict[str, Any]:
        with engine_errors():
            return dict(self.api.version())

    @property
    def version(self) -> tuple[int, ...]:
        """The engine's major and minor version."""
        return major_minor(self._about.get("Version", ""))

    @property
    def architecture(self) -> str:
        """The processor of the engine's machine, such as amd64."""
        return str(self._about.get("Arch", ""))

    @cached_property
    def is_podman(self) -> bool:
        components = self._about.get("Components") or []
        return any("podman" in component["Name"].lower() for component in components)

    @cached_property
    def single_user(self) -> bool:
        """Whether containers have only root, because the engine has no privileges or subordinate IDs."""
        if not self.is_podman:
            return False
        with engine_errors():
            response = self.request("GET", "libpod/info")
            mapped = response.json()["host"].get("idMappings", {}).get("uidmap") or []
        return sum(entry["size"] for entry in mapped) == 1

    @property
    def is_remote(self) -> bool:
        """Whether the engine is on another machine, which has its own files and hardware."""
        url = urlsplit(self.address)
        return url.scheme == "ssh" or (url.scheme in ("tcp", "http", "https") and not is_loopback(url.netloc))

    @property
    def socket_path(self) -> str | None:
        """The path of the engine's Unix socket, or None if it is reached another way."""
        return getattr(getattr(self.api, "_custom_adapter", None), "socket_path", None)

    def close(self) -> None:
        if self.lease:
            self.lease.close()
        self.api.close()
        self.cleanup.close()

    def url(self, path: str) -> str:
        """Return the address of a path of Docker's API, or of Podman's own if it starts with libpod/."""
        version = "4.0.0" if path.startswith("libpod/") else self.api.api_version
        return f"{self.api.base_url}/v{version}/{path}"

    def request(self, method: str, path: str, **options: Any) -> requests.Response:
        """Make a request that the `docker` package cannot. Call this within `engine_errors`."""
        response = self.api.request(method, self.url(path), **options)
        if not response.ok:
            raise docker.errors.APIError(path, response, response.text.strip())
        return response

    def image(self, reference: str) -> dict[str, Any] | None:
        """Return the image's `docker inspect` data, or None if the engine does not have it."""
        with engine_errors():
            try:
                return dict(self.api.inspect_image(reference))
            except docker.errors.NotFound:
                return None

    def messages(
        self, path: str, parameters: Mapping[str, str], body: Iterable[bytes]
    ) -> Iterator[dict[str, Any]]:
        """Post a tar and yield the progress messages. Failures arrive as messages too, with status 200."""
        data, headers = filter(None, body), {"Content-Type": "application/x-tar"}
        with (
            engine_errors(),
            self.request(
                "POST", path, params=parameters, data=data, headers=headers, stream=True
            ) as response,
        ):
            yield from messages_in(response)

    @contextmanager
    def stream(self, path: str, parameters: Mapping[str, str] | None = None) -> Iterator[IO[bytes]]:
        """Open the body of a large response."""
        # Otherwise Docker would compress the response.
        headers = {"Accept-Encoding": "identity"}
        with (
            engine_errors(),
            self.request("GET", path, params=parameters, headers=headers, stream=True).raw as body,
        ):
            yield cast(IO[bytes], body)

    def save(self, reference: str) -> AbstractContextManager[IO[bytes]]:
        """Open the image as the tar stream that `docker save` writes."""
        return self.stream(f"images/{reference}/get")

    def list_images(self, **filters: str) -> list[dict[str, Any]]:
        """List the images that match a `label` or `reference` filter, newest first."""
        with engine_errors():
            return list(self.api.images(filters=filters))

    def layer_sizes(self, reference: str) -> list[int]:
        """Return the size of each entry in the image's history, from the bottom up, or [] if it is not known.

        containerd's store unpacks an image of another architecture only for its first container. Until then,
        Docker gives size 0 for the layers that it has not unpacked, and before 28.4 it fails.
        """
        with engine_errors():
            try:
                sizes = [entry["Size"] for entry in reversed(self.api.history(reference) or ())]
            except docker.errors.APIError:
                if self.uses_containerd_store:
                    return []
                raise
        if self.uses_containerd_store:
            layers = (self.image(reference) or {}).get("RootFS", {}).get("Layers", ())
            return sizes if sum(size > 0 for size in sizes) >= len(layers) else []
        return sizes

    def tag(self, image: str, name: str) -> None:
        repository, _, label = name.rpartition(":")
        with engine_errors():
            self.api.tag(image, repository, label, force=True)

    def untag(self, reference: str) -> None:
        with suppress(HostError), engine_errors():
            self.api.remove_image(reference)

    def load(self, archive: Iterable[bytes]) -> str | None:
        """Load an image archive, as `docker load` does. Return the engine's error message, or None."""
        errors = list(map(error_in, self.messages("images/load", {"quiet": "1"}, archive)))
        return next(filter(None, errors), None)

    def containers(self) -> list[dict[str, Any]]:
        """List all the containers, whoever made them."""
        with engine_errors():
            return list(self.api.containers(all=True))

    def remove_container(self, name: str, *, force: bool = False) -> None:
        """Remove a container if that can be done, with its anonymous volumes, which nothing else names."""
        with suppress(HostError), engine_errors():
            self.api.remove_container(name, force=force, v=True)

    def networks(self, label: str) -> list[dict[str, Any]]:
        if self.single_user:  # Such an engine can make none.
            return []
        with engine_errors():
            return list(self.api.networks(filters={"label": label}))

    def remove_network(self, name: str) -> None:
        with suppress(HostError), engine_errors():
            self.api.remove_network(name)

    def build_cache(self) -> list[dict[str, Any]]:
        """List the records in BuildKit's cache. Docker 20.10 refuses while it lists them for another."""
        if self.is_podman:
            return []
        # From API 1.52 on, the records are in another field, and are listed only on request.
        with self.stream("system/df", {"type": "build-cache", "verbose": "1"}) as response:
            usage = json.load(response)
        return list((usage.get("BuildCacheUsage") or {}).get("Items") or usage.get("BuildCache") or [])
