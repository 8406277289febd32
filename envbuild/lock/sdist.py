"""What a source distribution needs in order to be built, read without running it."""

import ast
import configparser
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import tomli
from packaging.requirements import InvalidRequirement, Requirement

from envbuild.store import archives

_LEGACY = ["setuptools>=40.8.0", "wheel"]


def build_requirements(path: Path, filename: str) -> list[str]:
    texts = {}
    for info, content in archives.members(path, filename):
        name = info.name.partition("/")[2]
        if content and name in ("pyproject.toml", "setup.cfg", "setup.py"):
            texts[name] = content.read().decode(errors="replace")
    system = {}
    with suppress(tomli.TOMLDecodeError):
        system = tomli.loads(texts.get("pyproject.toml", "")).get("build-system", {})
    wanted = list(system.get("requires", []))
    if system.get("build-backend", "setuptools").startswith("setuptools"):
        # setuptools would fetch `setup_requires` itself, which the offline build forbids.
        wanted += [
            *_LEGACY,
            *_in_setup_cfg(texts.get("setup.cfg", "")),
            *_in_setup_py(texts.get("setup.py", "")),
        ]
    return sorted(set(filter(_is_requirement, wanted)))


def _is_requirement(text: str) -> bool:
    try:
        return not Requirement(text).url
    except InvalidRequirement:
        return False


def _in_setup_cfg(text: str) -> list[str]:
    settings = configparser.RawConfigParser(strict=False)
    with suppress(configparser.Error):
        settings.read_string(text)
    return [line.strip() for line in settings.get("options", "setup_requires", fallback="").splitlines()]


def _in_setup_py(text: str) -> Iterator[str]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError):
        return
    assigned = {
        target.id: node.value
        for node in nodes
        if isinstance(node, ast.Assign)
        for target in node.targets
        if isinstance(target, ast.Name)
    }
    for node in nodes:
        if isinstance(node, ast.keyword) and node.arg == "setup_requires":
            value = (
                assigned.get(node.value.id, node.value) if isinstance(node.value, ast.Name) else node.value
            )
            for part in ast.walk(value):
                if isinstance(part, ast.Constant) and isinstance(part.value, str):
                    yield part.value
