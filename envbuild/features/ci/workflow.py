"""Write a GitHub Actions or GitLab CI workflow file for a matrix."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import jinja2

from envbuild.base import atomic
from envbuild.base.diagnostics import notice
from envbuild.errors import EnvbuildError, InputError
from envbuild.features.ci import installation
from envbuild.features.ci.git import repository_of
from envbuild.matrix.load import LOCAL_MATRIX
from envbuild.net.urls import has_login
from envbuild.workspace import Workspace
from envbuild.workspace.trust.access import Access
from envbuild.workspace.trust.gate import as_lines, inside

# The runner sets these itself, and GitHub keeps their prefixes from secrets. Its own token is a secret.
_RUNNERS_OWN = re.compile(r"HOME|PATH|PWD|USER|CI|(CI|RUNNER|GITLAB|GITHUB(?!_TOKEN$))_\w*")
_WORKFLOWS_OWN = (
    *("MATRIX", "INSTALL", "ENVIRONMENT", "PLATFORM", "REQUIRE", "SINCE", "PUBLISH", "CACHE_KEY"),
    *("PUSHED", "SIGNER", "ISSUER", "SIGNS", "COSIGN_PRIVATE_KEY", "COSIGN_PASSWORD"),
)
_WHERE_TO_SET = {
    "github": "as secrets of the repository. A pull request from a fork gets none",
    "gitlab": "as masked CI/CD variables of the project. Merge requests get those that are not protected",
}


@dataclass(frozen=True)
class Workflow:
    """The values that fill a workflow template. Paths are relative to the git repository's root."""

    name: str
    file: str
    matrix: str
    install: str
    branch: str
    variables: tuple[str, ...] = ()
    """The variables that the jobs need from the CI system's settings."""


def workflow_text(provider: str, workflow: Workflow) -> str:
    # GitHub's expressions use the same braces as Jinja, so the templates use << and >> instead.
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        variable_start_string="<<",
        variable_end_string=">>",
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["quoted"] = _quoted
    # The first line of each is only for shellcheck.
    scripts = {
        path.stem: path.read_text(encoding="utf-8").partition("\n")[2].rstrip()
        for path in Path(__file__).parent.glob("*.sh")
    }
    return templates.get_template(f"{provider}.yml.j2").render(vars(workflow), scripts=scripts)


def write_workflow(
    workspace: Workspace, provider: str, output: Path | None, install: str | None, *, force: bool
) -> Path:
    """Write the workflow file, and return its path. Only `force` replaces a file that differs."""
    try:
        repository = repository_of(Path())
        root, branch = repository.root, repository.default_branch()
    except EnvbuildError:
        # There may be no git repository yet, if the user runs `git init` afterwards.
        root, branch = Path().resolve(), "main"
    matrix = workspace.location.path
    if workspace.location.shipped and not matrix.resolve().is_relative_to(root / "matrices"):
        matrix_argument = matrix.stem
    else:
        matrix_argument = _relative_path(matrix, root)
    required = (one for one in workspace.plan.by_key.values() if not one.allow_failure)
    if not workspace.location.shipped and any(map(workspace.why_stale, required)):
        notice("stale-lock", f"The jobs will need {workspace.lock_path}: run `envbuild lock`, and commit it.")
    stem = "envbuild" if matrix.name == LOCAL_MATRIX.name else matrix.stem
    path = output or inside(
        root, f".github/workflows/{stem}.yml" if provider == "github" else ".gitlab-ci.yml"
    )
    if install and has_login(install):
        raise InputError("--install holds a login, which would be committed", "Keep it in the CI's secrets.")
    if install:
        installation.warn_if_by_name(install)
    asked = workspace.accesses(with_registry=False)
    workflow = Workflow(
        name=workspace.matrix.name,
        file=_relative_path(path, root),
        matrix=matrix_argument,
        install=install or installation.requirement(root),
        branch=branch,
        variables=_variables(workspace, asked),
    )
    text = workflow_text(provider, workflow)
    if path.exists() and not force and path.read_bytes().replace(b"\r\n", b"\n") != text.encode():
        raise InputError(f"{path} is there already", "Name another file with -o, or replace it with --force.")
    atomic.write_text(path, text)
    if asked:
        notice("jobs-trust-matrix", f"The jobs trust the matrix, which asks to:{as_lines(asked)}")
    if workflow.variables:
        notice("set-variables", f"Set {', '.join(workflow.variables)} {_WHERE_TO_SET[provider]}.")
    if any(one.is_login for one in asked):
        notice(
            "jobs-lack-logins", "The jobs lack your own logins. docs/guides/ci.md says how to give them one."
        )
    return path


def _variables(workspace: Workspace, asked: list[Access]) -> tuple[str, ...]:
    """Return the variables in the matrix's addresses, and the Hub's token if it has data from there."""
    names = {one.variable for one in asked if one.variable and not _RUNNERS_OWN.fullmatch(one.variable)}
    for name in sorted(names):
        if name in _WORKFLOWS_OWN or not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise InputError(f"a workflow cannot pass on the variable {name}", "Give it another name.")
    if any(data.huggingface for one in workspace.plan.by_key.values() for data in one.data.values()):
        notice("hub-token", "HF_TOKEN is needed only if a model or a data set is private or gated.")
        names.add("HF_TOKEN")
    return tuple(sorted(names))


def _relative_path(path: Path, root: Path) -> str:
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
