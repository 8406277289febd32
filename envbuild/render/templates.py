"""The Jinja templates and the scripts, and the filters that keep users' text from becoming instructions."""

import re
from functools import cache
from pathlib import Path

import jinja2

from envbuild import paths


def quoted(value: str) -> str:
    """One Dockerfile word with nothing to expand."""
    if "\n" in value or "\r" in value:
        raise ValueError("a Dockerfile value cannot hold a line break")
    return '"' + re.sub(r'([\\"$])', r"\\\1", value) + '"'


def comment(text: str) -> str:
    return " ".join(text.split()).rstrip("\\ ")


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(paths.DOCKERFILES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        auto_reload=False,
    )
    templates.filters |= {"quoted": quoted, "comment": comment}
    return templates


def fill(template: str, /, **values: object) -> str:
    return _templates().get_template(template).render(values)


def read_script(path: Path) -> bytes:
    """With Unix line ends and no byte-order mark, whichever editor saved it."""
    return path.read_bytes().removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")


@cache
def own_file(name: str) -> bytes:
    return read_script(paths.DOCKERFILES / name)


@cache
def script_names() -> frozenset[str]:
    return frozenset(path.name for path in paths.SCRIPTS.iterdir())
