"""The lock's record of one downloadable file."""

from pathlib import PureWindowsPath
from urllib.parse import unquote, urlsplit

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, model_validator

LOCAL = "local:"
"""The address prefix of a user's own file. Only the plan can turn such an address into a path."""


def is_relative_path(path: str) -> bool:
    """Return whether a path stays inside any folder that it is joined to, on every system."""
    is_plain = path.isprintable() and "\\" not in path and not PureWindowsPath(path).drive
    return is_plain and {"", ".", ".."}.isdisjoint(path.split("/"))


class Artifact(BaseModel):
    """A file that the lock pins by its SHA-256. The fields are written to the lock in this order."""

    model_config = ConfigDict(frozen=True, defer_build=True, serialize_by_alias=True)

    kind: str
    """The `file_kind` of its source, such as deb."""
    name: str
    version: str = ""
    repository: str = Field(
        validation_alias=AliasChoices("source", "repository"), serialization_alias="source"
    )
    """The name of its archive, channel or index. It is never a host, so one lock works with every mirror."""
    path: str
    """The path under the repository's root. For pypi it is the file name, and for url the whole address."""
    sha256: str = Field(pattern="^[0-9a-f]{64}$")
    size: int | None = None
    license: str | None = None
    snapshot: str | None = None
    """A time at which Debian's snapshot archive has the file."""
    # What a solver needs to keep this file once the index no longer lists it.
    depends: tuple[str, ...] = ()
    extra_depends: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """A conda package's extras, each with what it adds to `depends`."""
    conflicts: tuple[str, ...] = ()
    provides: tuple[str, ...] = ()
    """A deb's virtual packages, or the Python distributions in a conda package as name==version."""
    flat: bool = False
    """Whether its repository is a single page or folder of files rather than an index."""
    url: str | None = None
    """The URL or git repository of a Python package that is given by address. It has no credentials."""
    commit: str | None = Field(default=None, pattern="^[0-9a-f]{40,64}$")
    ref: str | None = None
    """The branch, tag or commit that was asked for."""
    subdirectory: str | None = None
    editable: bool = False
    given_version: str | None = None
    """The version to give a Python project whose build would otherwise ask git for it."""

    @property
    def direct_url(self) -> str | None:
        """The file's own address, or None if it comes from a repository."""
        return self.path if self.kind == "url" else self.url

    @property
    def filename(self) -> str:
        path = unquote(urlsplit(self.path).path) if self.kind == "url" else self.path
        return path.rpartition("/")[2] or self.name

    @model_validator(mode="after")
    def _stays_in_its_folder(self) -> "Artifact":
        name = self.filename
        if name in (".", "..") or not name.isprintable() or "\\" in name or "/" in name + self.name:
            raise ValueError(f"{name!r} cannot be a file's name")
        return self
