"""The lock file: JSON with one line for each file, in a fixed order, so that it diffs well."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from envbuild.errors import InputError
from envbuild.lock.model import SECTIONS, Locked, Question, Section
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
    return Locked(sections, entry["recipe"], entry["made_by"])


def _key(file: Artifact) -> str:
    return f"{file.filename} {file.sha256[:12]}"


def dumps(lock: Mapping[str, Locked]) -> str:
    environments: dict[str, Any] = {}
    files: dict[str, Artifact] = {}
    for name, locked in sorted(lock.items()):
        environments[name] = {"recipe": locked.recipe, "made_by": locked.made_by}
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
        for file in locked.files():
            files.setdefault(_key(file), file)
    head = json.dumps({"version": FORMAT, "environments": environments}, indent=1).removesuffix("\n}")
    lines = ",\n".join(
        f"  {json.dumps(key)}: {json.dumps(file.model_dump(exclude_defaults=True))}"
        for key, file in sorted(files.items())
    )
    return f'{head},\n "files": {{\n{lines}\n }}\n}}\n'
