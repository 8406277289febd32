"""The checks that a matrix or a component declares, and the settings of the built-in check `imports`."""

from collections.abc import Iterable, Iterator
from typing import Annotated, Any

from pydantic import Field, model_validator

from envbuild.base.parsing.fields import CheckName, Line, Many, Model, MultilineText, Name, invalid, matching
from envbuild.base.parsing.text import place_of
from envbuild.errors import Problem, suggest
from envbuild.matrix.input import Input

_Module = Annotated[
    str,
    matching(r"[^\W\d]\w*(\.[^\W\d]\w*)*", "a module's name", "Write it as `import` takes it, like yaml."),
]
_Pattern = Annotated[
    str, matching(r"[\w*][\w*.+-]*", "a module or a package", "Write it like cv2, opencv-python or 'win*'.")
]
_PROJECT_TIMEOUT = 3600
_SWITCHES = ("true", "false", "yes", "no", "on", "off")


class Check(Model):
    name: CheckName
    """The check's name. It is required."""
    run: MultilineText
    """The command, which runs under `bash -eo pipefail`. It is required."""
    project: bool = False
    """If true, the check starts in a private, writable copy of the project's files as they are now. The
    local projects' tests then stay out of the image, so that editing one rebuilds nothing."""
    service: bool = False
    """If true, the image's own command is started first, as `docker run` starts it. Once it is healthy, the
    check runs, and reaches it at `localhost`."""
    junit: Line | None = None
    """A JUnit XML file that the command writes, relative to the folder in which it starts. Its tests go into
    the reports, and the check fails if one of them did."""
    files: Many[Line] = ()
    """Files to copy into `/envbuild/checks/`, without their folders. Paths are relative to the YAML file."""
    inputs: dict[Name, Input] = Field(default_factory=dict)
    """Locked files that only this check gets, each in `/envbuild/inputs/NAME/`."""
    timeout: int = Field(default=300, gt=0, le=86400)
    """The number of seconds after which the check is stopped and fails, up to 86,400 (default 300, or
    3,600 with `project`)."""
    gpus: int = Field(default=0, ge=0)
    """How many GPUs the check needs (default 0). It is skipped if there are fewer usable ones."""
    root: bool = False
    """If true, the check runs as root."""
    after: Many[CheckName] = ()
    """Earlier checks that must all pass, or else this one is skipped. Their output files are in
    `/envbuild/after/NAME/`."""
    nodes: int = Field(default=1, ge=1, le=64)
    """How many containers to start, up to 64 (default 1). More than one makes a cluster with ssh between its
    nodes, and the command runs on the first."""
    hardware: bool = False
    """If true, the check gets the devices and the adb connection that the components ask for under `host`. If
    it uses the host's adb server, it also gets the host's network."""

    @model_validator(mode="after")
    def _not_service_and_nodes(self) -> "Check":
        if self.service and self.nodes > 1:
            raise invalid(f"the check '{self.name}' has both 'service' and 'nodes'", "Keep one of them.")
        return self

    @property
    def time_limit(self) -> int:
        """The seconds that it may take. A project's test suite gets longer than a smoke test."""
        return _PROJECT_TIMEOUT if self.project and "timeout" not in self.model_fields_set else self.timeout


def order_problems(checks: Iterable[Check]) -> Iterator[Problem]:
    """Yield a problem for each name under `after` that is not an earlier check.

    Checks run in the order in which they are written.
    """
    earlier: list[str] = []
    for check in checks:
        for name in check.after:
            if name not in earlier:
                cause = f"'{check.name}' comes after '{name}', which is not an earlier check"
                yield Problem(
                    place_of(name), cause, suggest(name, earlier) if earlier else "Put that one first."
                )
        earlier.append(check.name)


class Imports(Model):
    """What the check `imports` imports. `false` turns it off, and a list stands for `only`."""

    enabled: bool = True
    """If false, the check is off. A check of your own named `imports` also replaces it."""
    only: Many[_Module] = ()
    """Modules to import in place of those of the packages that you asked for."""
    skip: Many[_Pattern] = ()
    """Names or patterns of modules or packages to leave out."""
    code: Many[Line] = ()
    """Folders or files of Python code and notebooks, whose required modules, imported names and module
    attributes must exist too. The image's Python must be able to parse them, but none is run."""
    names: Many[_Module] = ()
    """Modules and attributes that must exist too. A bundle keeps `code` in this form."""

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, data: Any) -> Any:
        if str(data).strip().lower() in _SWITCHES:
            return {"enabled": str(data).strip()}
        return {"only": data, "enabled": bool(data)} if isinstance(data, str | list) else data
