"""Read the metadata of wheels and sdists, and write the metadata that uv is served."""

import email
import re
import zipfile
from dataclasses import replace
from pathlib import Path

from envbuild.errors import InputError
from envbuild.sources.pypi.project import (
    BUILD_FILES,
    ProjectMetadata,
    is_metadata_file,
    normal_version,
    read_project,
)
from envbuild.sources.pypi.setup_conditions import requires_on
from envbuild.sources.pypi.target import is_old_python
from envbuild.store import archives

_MAX_TEXT_BYTES = 4 * 2**20
# A last a, b or c marks a pre-release, and is valid.
_LEGACY_BOUND = re.compile(rb"([<>]=? *\d+(?:\.\d+)*)[d-qs-z](?![\w.])")


def wheel_metadata(path: Path, filename: str) -> bytes:
    try:
        with zipfile.ZipFile(path) as wheel:
            name = next(name for name in wheel.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name))
            return wheel.read(name)
    except (zipfile.BadZipFile, StopIteration) as error:
        raise InputError(f"{filename} is not a wheel", "Check where it came from.") from error


def without_legacy_versions(metadata: bytes) -> bytes:
    """Return metadata in which a bound such as `pytz>=2011k`, which pip once took, has only its number."""

    def mended(line: re.Match[bytes]) -> bytes:
        return _LEGACY_BOUND.sub(rb"\1", line[0])

    return re.sub(rb"(?m)^Requires-Dist:[^;@\n]*", mended, metadata)


def project_in(path: Path, filename: str, subdirectory: str = "", python: str = "") -> ProjectMetadata:
    """Return the metadata of the project in a wheel, an sdist or an archive of a git commit.

    If `python` is an old one, the requirements are those that setup.py would choose for it.
    """
    if filename.endswith(".whl"):
        fields = email.message_from_bytes(wheel_metadata(path, filename))
        requires = tuple(fields.get_all("Requires-Dist", ()))
        return ProjectMetadata(
            filename.partition("-")[0], normal_version(fields["Version"] or ""), requires, (), False
        )
    by_root: dict[str, dict[str, str]] = {}
    inside = f"{subdirectory}/" if subdirectory else ""
    for info, content in archives.members(path, filename):
        if content and info.size < _MAX_TEXT_BYTES:
            top, _, rest = info.name.partition("/")
            # Most archives have one folder around the project, and a few have none.
            names = {
                root: name.removeprefix(inside)
                for root, name in ((top, rest), ("", info.name))
                if name.startswith(inside)
            }
            if wanted := {root: name for root, name in names.items() if is_metadata_file(name)}:
                text = content.read().decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
                for root, name in wanted.items():
                    by_root.setdefault(root, {})[name] = text
    for _, files in sorted(by_root.items()):
        if files.keys() & BUILD_FILES:
            project = read_project(files)
            if not is_old_python(python):
                return project
            return replace(project, requires=requires_on(python, files.get("setup.py", ""), project.requires))
    raise InputError(
        f"{filename} has no setup.py or pyproject.toml" + (f" in {subdirectory}" if subdirectory else ""),
        "If the project is in a folder of it, add #subdirectory=FOLDER to its address.",
    )


def as_metadata(name: str, version: str, requires: tuple[str, ...] = ()) -> bytes:
    """Return a minimal METADATA file with the given name, version and requirements."""
    extras = sorted({extra for text in requires for extra in re.findall(r"extra == ['\"]([\w.-]+)", text)})
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    lines += [f"Provides-Extra: {extra}" for extra in extras]
    # Drop the URL of a direct reference. That package is already locked, and the loopback index serves it.
    lines += [f"Requires-Dist: {re.sub(r'@ *[^ ;]+', '', text)}" for text in requires]
    return "".join(f"{line}\n" for line in lines).encode()
