"""Write the CI system's own file for a matrix."""

import json
from dataclasses import dataclass
from pathlib import Path

import jinja2

from envbuild import atomic
from envbuild.ci import installation
from envbuild.ci.git import repository_of
from envbuild.errors import EnvbuildError, InputError
from envbuild.matrix.load import LOCAL_MATRIX
from envbuild.net.urls import has_login
from envbuild.progress import say
from envbuild.workspace import Workspace


@dataclass(frozen=True)
class Workflow:
    """Paths are relative to the repository's root."""

    name: str
    file: str
    matrix: str
    install: str
    branch: str


def workflow_text(provider: str, workflow: Workflow) -> str:
    # Jinja's usual braces are GitHub's too.
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        variable_start_string="<<",
        variable_end_string=">>",
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["quoted"] = _quoted
    return templates.get_template(f"{provider}.yml.j2").render(vars(workflow))


def write_workflow(
    workspace: Workspace, provider: str, output: Path | None, install: str | None, *, force: bool
) -> Path:
    try:
        repository = repository_of(Path())
        root, branch = repository.root, repository.default_branch()
    except EnvbuildError:
        # `git init` may be the next step.
        root, branch = Path().resolve(), "main"
    matrix = workspace.location.path
    if workspace.location.shipped and not matrix.resolve().is_relative_to(root / "matrices"):
        named = matrix.stem
    else:
        named = _inside(matrix, root)
    if not workspace.location.shipped and any(map(workspace.why_stale, workspace.plan.select(()))):
        say(f"The jobs will need {workspace.lock_path}: run `envbuild lock`, and commit it.")
    stem = "envbuild" if matrix.name == LOCAL_MATRIX.name else matrix.stem
    path = output or root / (f".github/workflows/{stem}.yml" if provider == "github" else ".gitlab-ci.yml")
    if install and has_login(install):
        raise InputError("--install holds a login, which would be committed", "Keep it in the CI's secrets.")
    workflow = Workflow(
        name=workspace.matrix.name,
        file=_inside(path, root),
        matrix=named,
        install=install or installation.requirement(root),
        branch=branch,
    )
    text = workflow_text(provider, workflow)
    if path.exists() and not force and path.read_bytes().replace(b"\r\n", b"\n") != text.encode():
        raise InputError(f"{path} is there already", "Name another file with -o, or replace it with --force.")
    atomic.write_text(path, text)
    return path


def _inside(path: Path, root: Path) -> str:
    if not path.resolve().is_relative_to(root):
        raise InputError(f"{path} is outside the repository {root}", "CI sees only what is committed there.")
    return path.resolve().relative_to(root).as_posix()


def _quoted(text: str) -> str:
    if "$" in text or not text.isprintable():
        raise InputError(
            f"{text!r} holds a '$' or a control character, which a CI system would not take as text",
            "Use a name without it.",
        )
    return json.dumps(text, ensure_ascii=False)
