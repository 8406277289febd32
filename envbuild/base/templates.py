"""Render Jinja templates, with filters that stop users' text from becoming Dockerfile instructions."""

import re
from functools import cache
from pathlib import Path

import jinja2

from envbuild.base import paths


def quoted(value: str) -> str:
    """Quote a value as one Dockerfile word in which nothing is expanded."""
    if "\n" in value or "\r" in value:
        raise ValueError("a Dockerfile value cannot hold a line break")
    return '"' + re.sub(r'([\\"$])', r"\\\1", value) + '"'


def comment(text: str) -> str:
    """Make text safe for a Dockerfile comment: one line, with no trailing backslash."""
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
    """Render the template of that name in `folder`."""
    return _templates(folder).get_template(template).render(values)
