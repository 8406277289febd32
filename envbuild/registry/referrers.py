"""Attach documents to an image as OCI referrers, and find them again.

A registry without the referrers API has an index of them under the fallback tag, which its clients keep.
"""

import json
import random
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from functools import partial
from typing import Any
from urllib.parse import urlencode

from pydantic import BaseModel, ConfigDict, ValidationError

from envbuild.base.threads import ThreadPool
from envbuild.errors import BuildError, HostError
from envbuild.net.retry import Transfer
from envbuild.registry.client import ACCEPT, Repository
from envbuild.registry.connection import loaded
from envbuild.registry.errors import Refused
from envbuild.registry.manifests import OCI_IMAGE, OCI_INDEX, Descriptor, Manifest, describe

_CREATED = "org.opencontainers.image.created"
_TITLE = "org.opencontainers.image.title"
_EMPTY = ("application/vnd.oci.empty.v1+json", b"{}")
_MOST_WRITES = 10
_LEAST_WAIT = 0.05


@dataclass(frozen=True)
class Kind:
    """A kind of document. Of those that an image has, the newest counts."""

    title: str
    """Its file's name, which tells it from other documents of the same type."""
    artifact_type: str
    annotations: tuple[tuple[str, str], ...] = ()
    most_bytes: int | None = None

    def newest(self, listed: Sequence[Descriptor]) -> Descriptor | None:
        own = [
            one
            for one in listed
            if one.artifact_type == self.artifact_type and (one.annotations or {}).get(_TITLE) == self.title
        ]
        return max(own, key=lambda one: (_created(one), one.digest), default=None)


class _Index(BaseModel):
    """A list of referrers. Other tools' entries and fields are kept as they are."""

    model_config = ConfigDict(extra="allow", defer_build=True)

    manifests: list[dict[str, Any]] | None

    def entries(self) -> list[Descriptor]:
        found = []
        for entry in self.manifests or ():
            with suppress(ValidationError):
                found.append(Descriptor.model_validate(entry))
        return found


class _Referrer(Manifest):
    model_config = ConfigDict(defer_build=True)

    subject: Descriptor | None = None


class Referrers:
    """The referrers of one image. With `artifact_type`, a registry may leave out those of other types."""

    def __init__(self, repository: Repository, subject: Descriptor, artifact_type: str = "") -> None:
        self._repository = repository
        self._subject = Descriptor(media_type=subject.media_type, digest=subject.digest, size=subject.size)
        self._empty: Descriptor | None = None
        self._lock = threading.Lock()
        algorithm, _, value = subject.digest.partition(":")
        self._tag = f"{algorithm}-{value[:64]}"
        query = urlencode({"artifactType": artifact_type}) if artifact_type else ""
        pages: list[_Index | None] = []
        # Some registries answer a path that they do not know with another error than 404, or with a web page.
        with suppress(Refused):
            pages = [_index(page.content) for page in repository.pages(f"referrers/{subject.digest}", query)]
        self._has_api = any(pages)
        if not self._has_api:
            with suppress(Refused):  # Whoever may only push cannot read it.
                pages = [_index(repository.get(f"manifests/{self._tag}", ACCEPT).content)]
        self.listed = [entry for page in pages if page for entry in page.entries()]

    def read(self, kind: Kind) -> bytes | None:
        """Return the newest document of a kind, or None if the image has none."""
        entry = kind.newest(self.listed)
        if not entry or not (found := self._repository.manifest(entry.digest)):
            return None
        referrer = self._repository.parse(_Referrer, found.text)
        if not referrer.subject or referrer.subject.digest != self._subject.digest or not referrer.layers:
            return None
        if kind.most_bytes and referrer.layers[0].size > kind.most_bytes:
            cause = (
                f"{kind.title} in {self._repository.name} is over the limit of {kind.most_bytes >> 20} MiB"
            )
            raise BuildError(cause, "Tell whoever published it.")
        return self._repository.read_blob(referrer.layers[0])

    def attach(self, documents: Mapping[Kind, bytes]) -> dict[Kind, Descriptor | HostError]:
        """Make each document the newest of its kind, and return its manifest or the registry's refusal."""
        results: dict[Kind, Descriptor | HostError] = {}
        unlisted = {}
        with ThreadPool(len(documents) + 1) as pool:
            jobs = {kind: pool.submit(self._put, kind, content) for kind, content in documents.items()}
        for kind, job in jobs.items():
            try:
                entry, is_listed = job.result()
            except Refused as error:
                results[kind] = error
                continue
            results[kind] = entry
            if not is_listed:
                unlisted[kind] = entry
        # They are listed at once, since a registry with immutable tags lets the tag be written only once.
        if unlisted:
            try:
                self._list_under_tag(list(unlisted.values()))
            except Refused as error:
                if not self._has_api:
                    results |= dict.fromkeys(unlisted, error)
        return results

    def _put(self, kind: Kind, content: bytes) -> tuple[Descriptor, bool]:
        """Upload a document unless it is the newest already. Return its entry, and whether that is listed."""
        created = datetime.now(timezone.utc)
        if newest := kind.newest(self.listed):
            entry, _ = self._manifest(kind, content, _created(newest))
            if entry.digest == newest.digest and self._repository.manifest(entry.digest):
                return entry, True
            # The other machine's clock may be ahead of this one's.
            created = max(created, _created(newest) + timedelta(seconds=1))
        entry, text = self._manifest(kind, content, created)

        def upload() -> Mapping[str, str]:
            self._repository.put_blob(kind.artifact_type, content)
            with self._lock:
                self._empty = self._empty or self._repository.put_blob(*_EMPTY)
            return self._repository.put(entry.digest, OCI_IMAGE, text)

        try:
            headers = upload()
        except Refused:
            # Distribution refuses a blob, or a manifest that names it, while another client uploads the same.
            time.sleep(random.uniform(0.2, 0.5))
            headers = upload()
        # ECR has sent this header while it had no API.
        return entry, self._has_api and "OCI-Subject" in headers

    def _manifest(self, kind: Kind, content: bytes, created: datetime) -> tuple[Descriptor, bytes]:
        annotations = {
            _TITLE: kind.title,
            _CREATED: f"{created:%Y-%m-%dT%H:%M:%SZ}",
            **dict(kind.annotations),
        }
        manifest = {
            "schemaVersion": 2,
            "mediaType": OCI_IMAGE,
            "artifactType": kind.artifact_type,
            "config": describe(*_EMPTY).as_json(),
            "layers": [
                describe(kind.artifact_type, content).as_json() | {"annotations": {_TITLE: kind.title}}
            ],
            "subject": self._subject.as_json(),
            "annotations": annotations,
        }
        text = json.dumps(manifest).encode()
        fields = {"artifact_type": kind.artifact_type, "annotations": annotations}
        return describe(OCI_IMAGE, text).model_copy(update=fields), text

    def _list_under_tag(self, entries: Sequence[Descriptor]) -> None:
        """Add entries to the fallback index, and see that they stay there.

        Many registries ignore a write's condition, so a client that read the index before this write may
        replace it. That takes it about as long as it took here. So wait until the index is at rest.
        """
        name = f"{self._repository.name}:{self._tag}"
        wanted = {entry.digest: entry.as_json() for entry in entries}
        update = partial(self._update_index, wanted, [])
        before = None
        for attempt in range(_MOST_WRITES):
            started = time.monotonic()
            now, has_written = self._repository.retrying(update, name)
            if now == before and not has_written:
                return
            before, seconds = now, time.monotonic() - started
            # After the first time, another client is known to be at work.
            time.sleep(min(4 * seconds, 2) + (random.uniform(0.5, 1) if attempt else _LEAST_WAIT))
        raise Refused(f"{name} does not keep what is written to it", "Push again.")

    def _update_index(
        self, wanted: dict[str, dict[str, Any]], refused: list[dict[str, str]], _: Transfer
    ) -> tuple[set[str], bool]:
        """Write the fallback index if it lacks a wanted entry. Return its digests, and whether it did.

        Whatever is seen joins `wanted`, so that one client mends what another has lost. `refused` collects
        the conditions that failed.
        """
        send, path = self._repository.send, f"manifests/{self._tag}"
        response = loaded(send("GET", path, ACCEPT, allowed=(404,)))
        if not (index := _index(response.content) if response.ok else _Index(manifests=[])):
            cause = f"{self._repository.name}:{self._tag} is not a list of referrers"
            raise Refused(cause, "Delete that tag, and push again.")
        present = {str(entry.get("digest")): entry for entry in index.manifests or ()}
        wanted.update(present)
        if present.keys() == wanted.keys():
            return set(wanted), False
        document = index.model_dump() | {"schemaVersion": 2, "mediaType": OCI_INDEX}
        text = json.dumps(document | {"manifests": list((present | wanted).values())}).encode()
        condition = {} if response.ok else {"If-None-Match": "*"}
        if response.ok and "ETag" in response.headers:
            condition = {"If-Match": response.headers["ETag"]}
        # A condition that fails although the index is unchanged is one that the registry cannot judge.
        headers = {"Content-Type": OCI_INDEX} | ({} if condition in refused else condition)
        if loaded(send("PUT", path, headers, text, allowed=(412,))).status_code == 412:
            refused.append(condition)
        return set(wanted), True


def _index(text: bytes) -> _Index | None:
    with suppress(ValidationError):
        return _Index.model_validate_json(text)
    return None


def _created(entry: Descriptor) -> datetime:
    """Return a referrer's date. One that has none, or an absurd one, is the oldest."""
    with suppress(ValueError):
        created = datetime.fromisoformat((entry.annotations or {}).get(_CREATED, "").replace("Z", "+00:00"))
        if created.tzinfo and 2000 < created.year < 9000:
            return created
    return datetime(2000, 1, 1, tzinfo=timezone.utc)
