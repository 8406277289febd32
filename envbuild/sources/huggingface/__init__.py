"""Models and data sets on the Hugging Face Hub.

A locked file's version is its repository's commit, and its path is REPOSITORY/resolve/COMMIT/FILE.
"""

from collections.abc import Iterator, Sequence

from envbuild.errors import InputError
from envbuild.net.http import Http, Login
from envbuild.net.mirrors import Mirrors
from envbuild.net.retry import Unavailable
from envbuild.sources.model import DataRequest
from envbuild.sources.protocol import Connections, DataSource, Description
from envbuild.store.artifact import Artifact
from envbuild.store.fetcher import Fetcher

DATASETS = "datasets/"
"""What a data set's repository starts with, as it does in its address."""


def repository_of(file: Artifact) -> str:
    return file.path.partition(f"/resolve/{file.version}/")[0]


def refuse_if_offline() -> None:
    from huggingface_hub import is_offline_mode

    if is_offline_mode():
        raise Unavailable("not asked, because HF_HUB_OFFLINE is set")


class HuggingFaceSource(DataSource):
    """The source of the files under `huggingface`. Its endpoint and token are those of huggingface_hub."""

    name = file_kind = "huggingface"

    def resolve_data(
        self, request: DataRequest, name: str, earlier: Sequence[Artifact], connections: Connections
    ) -> tuple[Artifact, ...]:
        from envbuild.sources.huggingface.resolver import resolve

        own = [
            file for file in earlier if file.kind == self.file_kind and repository_of(file) == request.spec
        ]
        return resolve(request, name, own, connections)

    def path_in_folder(self, file: Artifact) -> str:
        return file.path.partition(f"/resolve/{file.version}/")[2]

    def endpoints(self, mirrors: Mirrors) -> list[str]:
        from huggingface_hub import constants

        return mirrors.roots(self.name, [constants.ENDPOINT])

    def addresses(self, file: Artifact, mirrors: Mirrors) -> list[str]:
        return self.endpoints(mirrors)

    def download_url(self, file: Artifact, address: str, http: Http) -> str:
        refuse_if_offline()
        return super().download_url(file, address, http)

    def login(self, address: str) -> Login | None:
        """Return the user's token for their endpoint. A mirror in envbuild's settings is not given it."""
        from huggingface_hub import constants
        from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

        if address != constants.ENDPOINT:
            return None
        hint = "if it is private or gated, ask for access, and set HF_TOKEN or run `hf auth login`"
        authorization = build_hf_headers().get("authorization")
        if authorization and not (authorization.isascii() and authorization.isprintable()):
            raise InputError("your Hugging Face token has characters that no token has", "Copy it again.")
        return Login(authorization, hint)

    def describe(
        self, files: Sequence[Artifact], fetcher: Fetcher | None, system: str
    ) -> Iterator[Description]:
        from packageurl import PackageURL

        for file in files:
            repository = repository_of(file)
            owner, _, name = repository.removeprefix(DATASETS).rpartition("/")
            details = {"type": "dataset"} if repository.startswith(DATASETS) else {}
            purl = PackageURL(self.name, owner or None, name, file.version, details)
            yield Description(purl, [file.license] if file.license else [])


HUGGING_FACE = HuggingFaceSource()
