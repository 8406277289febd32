"""The licences that a package declares, in its own words."""

import re
from pathlib import Path

from packaging.metadata import parse_email

from envbuild.store import archives
from envbuild.store.artifact import Artifact

_METADATA = re.compile(r"[^/]+\.dist-info/METADATA|[^/]+/PKG-INFO")
_LONGEST_NAME = 100


def declared(file: Artifact, path: Path) -> list[str]:
    """Read from a Debian or Python package's own file."""
    for info, content in archives.members(path, file.filename):
        if content and file.kind == "deb" and info.name == f"usr/share/doc/{file.name}/copyright":
            return of_debian_copyright(content.read().decode(errors="replace"))
        if content and file.kind != "deb" and _METADATA.fullmatch(info.name):
            return of_python_metadata(content.read())
    return []


def of_debian_copyright(text: str) -> list[str]:
    """Many of these files are prose, or bend the machine-readable format too far for its parser."""
    fields = re.findall(r"^License:[ \t]*(\S.*)", text, re.MULTILINE) if text.startswith("Format") else []
    names = [name.strip() for field in fields for name in re.split(r",? +(?:and|or|\|) +|, ", field)]
    cited = re.findall(r"/usr/share/common-licenses/([\w.+-]*[\w+])", text)
    return sorted(set(filter(None, names or cited)))


def of_python_metadata(data: bytes) -> list[str]:
    fields, _ = parse_email(data)
    if expression := fields.get("license_expression"):
        return [expression]
    # The old field often holds a whole licence, or setuptools' placeholder.
    written = fields.get("license", "").strip()
    if written not in ("", "UNKNOWN") and "\n" not in written and len(written) <= _LONGEST_NAME:
        return [written]
    classes = [
        one.rpartition(" :: ")[2] for one in fields.get("classifiers", ()) if one.startswith("License")
    ]
    return sorted(set(classes) - {"OSI Approved"})
