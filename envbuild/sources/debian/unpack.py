"""Unpack a Debian package as dpkg does, and work out what is left for dpkg to do."""

import hashlib
import re
import tarfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import translate
from pathlib import Path
from typing import IO

from envbuild.errors import InputError
from envbuild.sources.debian.install import DPKG_FILTERS, MERGED_FOLDERS
from envbuild.sources.pruning import PruningWriter
from envbuild.sources.steps import Pruning
from envbuild.store import archives
from envbuild.store.artifact import Artifact
from envbuild.store.tree import Entry, Tree
from envbuild.store.tree_cache import TreeWriter

_FILTERS = [(verb == "include", re.compile(translate(pattern))) for verb, pattern in reversed(DPKG_FILTERS)]
_FILTERED = tuple(pattern.partition("*")[0] for _, pattern in DPKG_FILTERS)
_INCLUDED = tuple(
    pattern.partition("*")[0].rstrip("/") for verb, pattern in DPKG_FILTERS if verb == "include"
)
_SCRIPTS = ("preinst", "postinst", "config")
_DIVERTS = re.compile(rb"(?m)^[^#\n]*dpkg-(divert|statoverride) +(?!--list|--truename)")
# A control file with one of these fields cannot be copied unchanged into dpkg's status file.
_RESERVED_FIELDS = re.compile(r"(?mi)^(status|conffiles|config-version|filename|size|md5sum|triggers-\w+):")


def unpack(file: Artifact, pruning: Pruning, archive: Path, writer: TreeWriter) -> None:
    """Write the package's files, and its files in /var/lib/dpkg/info, into a tree.

    The tree's notes record what `left_to_dpkg` and `dpkg_inputs` need to know about the package.
    """
    from debian.deb822 import Deb822

    filename = file.filename
    control = {
        info.name: (content.read(), info.mode)
        for info, content in archives.members(archive, filename, metadata=True)
        if content
    }
    text = control.pop("control", (b"",))[0].decode(errors="surrogateescape").strip()
    fields = Deb822(text)
    if "Package" not in fields:
        raise InputError(f"{filename} is not a Debian package: it names none", "Check where it came from.")
    listed: dict[str, tarfile.TarInfo] = {}

    def destination(info: tarfile.TarInfo, _content: IO[bytes] | None) -> str | None:
        listed[info.name] = info
        return _merged_path(info.name) if _passes_filters(info) else None

    entries = PruningWriter(pruning, writer).unpack(
        lambda: archives.members(archive, filename, for_image=True), destination
    )
    for name, entry in entries.items():
        # If the package ships /bin itself as a link, keep it at /bin rather than move it to /usr/bin.
        writer.entries[name if name in MERGED_FOLDERS else _merged_path(name)] = entry
    if pruning.inverted:
        return

    def lines(name: str) -> list[str]:
        found = control.get(name, (b"",))[0].decode(errors="surrogateescape").splitlines()
        return [line.strip() for line in found if line.strip() and not line.lstrip().startswith("#")]

    conffiles = {path: entries.get(path[1:]) for path in lines("conffiles")}
    package = fields["Package"] + (f":{fields['Architecture']}" if fields.get("Multi-Arch") == "same" else "")
    paths = "".join(f"/{name}\n" for name in (".", *listed))
    control["list"] = (paths.encode(errors="surrogateescape"), 0o644)
    for name, (content, mode) in control.items():
        writer.entries[f"var/lib/dpkg/info/{package}.{name}"] = writer.write([content], mode)
    writer.notes = {
        "package": package,
        "stanza": _status_stanza(text, conffiles, writer),
        "interests": [line for line in lines("triggers") if line.startswith("interest")],
        "files": [_merged_path(name) for name, info in listed.items() if not info.isdir()],
        "folders": [_merged_path(name) for name, info in listed.items() if info.isdir()],
        "diverts": any(_DIVERTS.search(control[name][0]) for name in _SCRIPTS if name in control)
        or any(name.startswith("etc/dpkg/") for name in listed),
        "needs_dpkg": "preinst" in control
        or "md5sums" not in control
        or bool(_RESERVED_FIELDS.search(text))
        or not all(one and one.kind == "file" for one in conffiles.values()),
    }


def _status_stanza(control: str, conffiles: Mapping[str, Entry | None], writer: TreeWriter) -> str:
    """Return the package's entry in dpkg's status file. `conffiles` is by the lines of that file."""
    lines = [control, "Status: install ok unpacked"]
    if conffiles:
        lines.append("Conffiles:")
    for line, entry in conffiles.items():
        digest = "newconffile"
        if entry:
            digest = hashlib.md5(b"".join(writer.read(entry)), usedforsecurity=False).hexdigest()
        flag = " remove-on-upgrade" if line.startswith("remove-on-upgrade") else ""
        lines.append(f" {line.split()[-1]} {digest}{flag}")
    return "\n".join(lines) + "\n"


def _merged_path(name: str) -> str:
    """Return the path on a merged-/usr system, where bin/sh is usr/bin/sh."""
    return f"usr/{name}" if name.partition("/")[0] in MERGED_FOLDERS else name


def _passes_filters(info: tarfile.TarInfo) -> bool:
    """Return whether dpkg's path filters keep a member.

    As in dpkg, the last matching filter decides, but folders and links that lead to an included path stay.
    """
    path = f"/{info.name}"
    if not path.startswith(_FILTERED) or ((info.isdir() or info.issym()) and path.startswith(_INCLUDED)):
        return True
    return next((keep for keep, pattern in _FILTERS if pattern.match(path)), True)


def left_to_dpkg(own: Mapping[str, Tree], lower: Sequence[Tree], in_base: int) -> set[str]:
    """Return the keys of the packages in `own` that only dpkg can unpack.

    `lower` holds the packages of the layers below, of which the first `in_base` belong to the base.

    dpkg is needed for a package with a preinst script, which must run before the files exist. It is needed
    when two packages have the same path, since a diversion or a Replaces field decides which wins. And it is
    needed for all of them if a script adds diversions, which may redirect any later package's files.
    """
    if any(tree.notes["diverts"] for tree in (*lower[in_base:], *own.values())):
        return set(own)
    everything = (*lower, *own.values())
    owners = Counter(path for tree in everything for path in tree.notes["files"])
    owners.update({path for tree in everything for path in tree.notes["folders"]} & owners.keys())
    return {
        key
        for key, tree in own.items()
        if tree.notes["needs_dpkg"]
        or any(owners[path] > 1 for path in (*tree.notes["files"], *tree.notes["folders"]))
    }


def dpkg_inputs(unpacked: Sequence[Tree]) -> Iterator[tuple[str, str]]:
    """Yield the path and text of each file that install-debs.sh needs to register packages with dpkg.

    These are the packages that the host has already unpacked.
    """
    notes = [tree.notes for tree in unpacked]
    yield "dpkg/status", "".join(f"{one['stanza']}\n" for one in notes)
    yield "dpkg/packages", "".join(f"{one['package']}\n" for one in notes)
    yield (
        "dpkg/interests",
        "".join(f"{one['package']} {line}\n" for one in notes for line in one["interests"]),
    )
