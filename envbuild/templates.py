"""The Jinja templates, and the filters that keep users' text from becoming instructions."""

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
def _templates(folder: Path) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        auto_reload=False,
    )
    templates.filters |= {"quoted": quoted, "comment": comment}
    return templates


def fill(template: str, folder: Path = paths.DOCKERFILES, /, **values: object) -> str:
    return _templates(folder).get_template(template).render(values)
