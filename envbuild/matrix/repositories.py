"""The indexes, channels and apt repositories that a matrix names."""

from typing import Annotated, Any

from pydantic import model_validator

from envbuild.base.parsing.fields import Address, Line, Many, Model, invalid, matching

Pattern = Annotated[
    str, matching(r"[a-z0-9*][a-z0-9*+._-]*", "a package name", "Write it like acme or 'acme-*'.", lower=True)
]
ChannelName = Annotated[
    str, matching(r"[A-Za-z0-9][A-Za-z0-9_./-]*", "a channel name", "Use letters, digits and dashes.")
]
_Word = Annotated[str, matching(r"[A-Za-z0-9./][A-Za-z0-9_./+-]*", "a suite or component", "Write one word.")]


class Index(Model):
    """A Python package index besides PyPI. Under the name pypi, the packages that come only from PyPI."""

    url: Address | None = None
    """The address, in which a login can be written as `${VARIABLES}`. `corp: ADDRESS` is a short form, and
    the name `pypi` stands for PyPI and has no address."""
    packages: Many[Pattern] = ()
    """Names or patterns of packages that come only from this index, even as another package's dependency. The
    index is then used for no other package."""
    dated: bool = True
    """If false, `as_of` does not apply to this index."""
    flat: bool = False
    """If true, the index is a single page or folder of files, as for pip's `--find-links`."""

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, data: Any) -> Any:
        return {"url": data} if isinstance(data, str) else data


class AptRepository(Model):
    """A repository of Debian packages besides Debian's own."""

    url: Address
    """The address, as in a `deb` line. A login can be written as `${VARIABLES}`."""
    suite: _Word | None = None
    """The suite (default: the base's release). Use `./` for a flat repository."""
    components: Many[_Word] = ("main",)
    """The parts of the suite to read (default `main`)."""
    key: Line | None = None
    """A file with the public key that signs the repository's index, ASCII-armoured or binary."""
    trusted: bool = False
    """If true, the index is read without checking a signature, and no `key` is needed."""
    packages: Many[Pattern] = ()
    """Names or patterns of packages that come only from this repository. For any other package, the newest
    version in any repository is used."""

    @model_validator(mode="after")
    def _has_a_key(self) -> "AptRepository":
        if not self.key and not self.trusted:
            way_out = "Save its public key beside the matrix and write 'key: FILE', or write 'trusted: true'."
            raise invalid("an apt repository needs the key that signs it", way_out)
        return self
