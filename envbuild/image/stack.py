"""Layers, and the file system that they add up to."""

import hashlib
import posixpath
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from envbuild.base.hashing import digest
from envbuild.errors import BuildError
from envbuild.image.tar import OPAQUE, WHITEOUT
from envbuild.store.tree import DELETED, EXACT_MODES, FOLDER, PREFIX, Entry, Tree

_MAX_LINKS = 40
# A folder in which this name is deleted hides all that the lower layers have in it.
_OPAQUE = OPAQUE.removeprefix(WHITEOUT)


@dataclass(frozen=True)
class ImageLayer:
    """One layer of an image, as the files, folders, links and deletions in it."""

    name: str
    entries: Mapping[str, Entry]
    """The entries by their real paths (links to folders are resolved), with all their parent folders."""

    @cached_property
    def key(self) -> str:
        return key_of(self.entries)

    @cached_property
    def size(self) -> int:
        return sum(entry.size for entry in self.entries.values())


def key_of(entries: Mapping[str, Entry]) -> str:
    """Return a hash of the entries' paths, kinds, modes, owners, contents and hard links."""
    rows = (
        f"{path}\0{one.kind} {one.mode} {one.owner} {one.digest}\0{one.link_group}\0"
        for path, one in sorted(entries.items())
    )
    return hashlib.sha256("".join(rows).encode("utf-8", "surrogateescape")).hexdigest()


@dataclass(frozen=True)
class Stack:
    """The layers of an image that is being built.

    Adding a layer returns a new stack, so a step can branch off at any point.
    """

    layers: tuple[ImageLayer, ...] = ()
    files: Mapping[str, Entry] = field(default_factory=dict)
    """The file system that the layers add up to. Of a base image, only the folders and links are known."""
    base: str = ""
    """The hash of the base image, if there is one."""

    @cached_property
    def key(self) -> str:
        return digest(self.base, *(layer.key for layer in self.layers))

    def with_layer(self, name: str, trees: Iterable[Tree], *, even_if_equal: bool = False) -> "Stack":
        """Return the stack with a new layer made of the trees, applied in order.

        If they change nothing, no layer is added. `even_if_equal` also keeps files that equal those below.
        """
        builder = _LayerBuilder(name, self.files, even_if_equal)
        for tree in trees:
            builder.add(tree)
        if not builder.changed:
            return self
        return Stack((*self.layers, ImageLayer(name, builder.layer_entries)), builder.files, self.base)

    def with_top_merged(self) -> "Stack":
        """Return the stack with its two highest layers as one, which gives the same files."""
        *rest, lower, upper = self.layers
        replaced = {path for path, entry in upper.entries.items() if entry.kind != "folder"}
        entries = {
            path: entry for path, entry in lower.entries.items() if replaced.isdisjoint(_parents(path))
        }
        for path, entry in upper.entries.items():
            if entry.kind == "folder" and lower.entries.get(path, FOLDER).kind != "folder":
                entries[f"{path}/{_OPAQUE}"] = DELETED
        name = "+".join(dict.fromkeys([*lower.name.split("+"), upper.name]))
        return Stack((*rest, ImageLayer(name, entries | dict(upper.entries))), self.files, self.base)


@dataclass(frozen=True)
class StoredImage:
    """An image whose every step has its result in the store, so that it can be read without an engine."""

    stack: Stack
    digests: Sequence[str]
    config: bytes

    @property
    def id(self) -> str:
        return f"sha256:{hashlib.sha256(self.config).hexdigest()}"


def _parents(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


class _LayerBuilder:
    """Merges trees into one layer.

    It follows links to folders, as a program that wrote the files would. Otherwise, unpacking the layer's tar
    would replace the link with a folder.
    """

    def __init__(self, name: str, lower: Mapping[str, Entry], even_if_equal: bool) -> None:
        self.files = dict(lower)
        self.layer_entries: dict[str, Entry] = {}
        self.changed = False
        self._name = name
        self._even_if_equal = even_if_equal
        self._has_exact_modes = False
        self._real_folders = {"": ""}

    def add(self, tree: Tree) -> None:
        self._has_exact_modes = tree.replaces or EXACT_MODES in tree.notes
        for path, entry in tree.entries.items():
            folder, _, name = path.rpartition("/")
            if name.startswith(WHITEOUT):
                raise self._error(
                    f"/{path} cannot be in an image, where a name with {WHITEOUT} means a deletion"
                )
            if entry.kind == "folder" and not tree.replaces:
                self._folder(path, entry)
            elif entry.kind != "deleted" or not folder or folder in self.files:
                self._put(self._folder(folder) + name, entry, tree.replaces)

    def _put(self, path: str, entry: Entry, replaces: bool) -> None:
        entry, old = entry if self._has_exact_modes else _normalised(path, entry), self.files.get(path)
        if old and (old[:3], old.owner) == (entry[:3], entry.owner) and not self._even_if_equal:
            return
        if old and old.kind != "file" and old[:3] != entry[:3]:
            self._real_folders = {"": ""}
        if old and old.kind == "folder" and entry.kind != "folder":
            if not replaces:
                raise self._error(f"/{path} is a folder already, so it cannot be a {entry.kind}")
            for inner in [one for one in self.files if one.startswith(f"{path}/")]:
                del self.files[inner]
                self.layer_entries.pop(inner, None)
        self.files[path] = self.layer_entries[path] = entry
        if entry.kind == "deleted":
            del self.files[path]
        self.changed = True

    def _folder(self, path: str, if_new: Entry = FOLDER, links: int = 0) -> str:
        """Return the real path of a folder, with a trailing slash. Create the folder if it is missing."""
        if (known := self._real_folders.get(path)) is not None:
            return known
        parent, _, name = path.rpartition("/")
        real = self._folder(parent, FOLDER, links) + name
        entry = self.files.get(real)
        if entry is None:
            self._put(real, if_new, False)
            found = f"{real}/"
        elif entry.kind == "folder":
            self.layer_entries[real] = entry
            found = f"{real}/"
        elif entry.kind == "link" and links < _MAX_LINKS:
            target = posixpath.normpath(posixpath.join("/", posixpath.dirname(real), entry.digest))
            found = self._folder(target.strip("/"), FOLDER, links + 1)
        else:
            raise self._error(f"/{real} is a {entry.kind} already, so it cannot be a folder")
        self._real_folders[path] = found
        return found

    def _error(self, cause: str) -> BuildError:
        return BuildError(
            f"layer '{self._name}' failed to build: {cause}", "Rename it, or leave one of them out."
        )


def _normalised(path: str, entry: Entry) -> Entry:
    """Return a package's or a copied file's entry with the mode that it has in an image.

    The setuid and setgid bits are cleared, since they would grant root. Everything under conda's prefix is
    made readable, so that it works for any user.
    """
    if entry.kind not in ("file", "folder"):
        return entry
    mode = entry.mode & 0o1777 | 0o600
    if not mode & 0o004 and path.startswith(f"{PREFIX}/"):
        mode |= 0o555 if entry.kind == "folder" or mode & 0o111 else 0o444
    return entry if mode == entry.mode else entry._replace(mode=mode)
