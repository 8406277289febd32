"""One locked file."""

from typing import Literal
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel, ConfigDict, Field, model_validator

Kind = Literal["deb", "conda", "pypi", "url"]


class Artifact(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    kind: Kind
    name: str
    version: str = ""
    source: str
    """A name, never a host, so that one lock serves every mirror."""
    path: str
    """Under the source's root; for pypi the file's name, and for url the address."""
    sha256: str = Field(pattern="^[0-9a-f]{64}$")
    size: int | None = None
    license: str | None = None
    snapshot: str | None = None
    """A time at which Debian's snapshot archive has the file."""
    # What a solver needs to keep this file once the index no longer lists it.
    depends: tuple[str, ...] = ()
    conflicts: tuple[str, ...] = ()
    provides: tuple[str, ...] = ()
    """For deb its virtual packages; for conda the Python distributions in it, as name==version."""
    flat: bool = False
    """Its source is one page or folder of files, not an index."""
    url: str | None = None
    """Of a Python package that is given by its address, or of its git repository. It holds no login."""
    commit: str | None = Field(default=None, pattern="^[0-9a-f]{40,64}$")
    ref: str | None = None
    """The branch, tag or commit that was asked for."""
    subdirectory: str | None = None
    editable: bool = False
    given_version: str | None = None
    """For a source that would ask git for its version: what it is told instead."""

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
