"""The lock file: JSON with one line for each file, in a fixed order, so that it diffs well."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from envbuild.errors import InputError
from envbuild.lock.model import SECTIONS, BaseImage, Locked, Question, Section
from envbuild.plan.repositories import CONDA_FORGE, PYPI
from envbuild.store.artifact import Artifact

FORMAT = 1


def lock_path(matrix: Path) -> Path:
    return matrix.with_suffix(".lock")


def read_lock(path: Path) -> dict[str, Locked]:
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        return {}
    return loads(data, str(path))


def inherited(parents: Iterable[Path]) -> dict[str, Locked]:
    """What the matrices that one extends have locked. Starting from that keeps their layers."""
    return {name: one for path in reversed([*parents]) for name, one in read_lock(lock_path(path)).items()}


def loads(data: bytes | str, origin: str) -> dict[str, Locked]:
    try:
        document = json.loads(data)
        if document["version"] != FORMAT:
            raise InputError(
                f"{origin} has lock format {document['version']}, and this envbuild reads format {FORMAT}",
                "Upgrade envbuild.",
            )
        files = {key: Artifact.model_validate(entry) for key, entry in document["files"].items()}
        return {name: _locked(entry, files) for name, entry in document["environments"].items()}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        detail = f"no entry {error}" if isinstance(error, KeyError) else " ".join(str(error).split())[:200]
        raise InputError(
            f"{origin} is not a readable lock ({detail})",
            "Restore it from version control; or move it away and run `envbuild lock`, which may pick "
            "newer versions.",
        ) from error


def _locked(entry: dict[str, Any], files: Mapping[str, Artifact]) -> Locked:
    sections = {
        name: Section(
            Question(dict(part["given"]), {group: tuple(specs) for group, specs in part["wanted"].items()}),
            {group: tuple(files[key] for key in keys) for group, keys in part["files"].items()},
        )
        for name in SECTIONS
        if (part := entry.get(name))
    }
    base: dict[str, Any] = {
        k: tuple(v) if isinstance(v, list) else v for k, v in entry.get("base", {}).items()
    }
    return Locked(sections, entry["recipe"], entry["made_by"], BaseImage(**base) if base else None)


def _key(file: Artifact) -> str:
    key = f"{file.filename} {file.sha256[:12]}"
    # The same bytes may come from two sources, or be installed in two ways.
    usual = file.source in (PYPI, CONDA_FORGE) or file.kind in ("deb", "url")
    details = () if usual else (file.source, file.ref, file.subdirectory, "editable" * file.editable)
    return " ".join(filter(None, (key, *details)))


def dumps(lock: Mapping[str, Locked]) -> str:
    environments: dict[str, Any] = {}
    files: dict[str, Artifact] = {}
    for name, locked in sorted(lock.items()):
        environments[name] = {"recipe": locked.recipe, "made_by": locked.made_by}
        if locked.base:
            environments[name]["base"] = asdict(locked.base)
        for title in SECTIONS:
            section = locked.section(title)
            if section.question.wanted:
                environments[name][title] = {
                    "given": dict(sorted(section.question.given.items())),
                    "wanted": dict(section.question.wanted),
                    "files": {
                        group: sorted(map(_key, section.groups[group])) for group in sorted(section.groups)
                    },
                }
        for file in (file for section in locked.sections.values() for file in section.files()):
            files.setdefault(_key(file), file)
    head = json.dumps({"version": FORMAT, "environments": environments}, indent=1).removesuffix("\n}")
    lines = ",\n".join(
        f"  {json.dumps(key)}: {json.dumps(file.model_dump(exclude_defaults=True))}"
        for key, file in sorted(files.items())
    )
    return f'{head},\n "files": {{\n{lines}\n }}\n}}\n'
