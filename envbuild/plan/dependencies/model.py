"""The result of merging an environment's packages with its dependency files."""

from dataclasses import dataclass, field

from envbuild.base.platforms import Platform
from envbuild.errors import Place
from envbuild.plan.axes import Choice
from envbuild.plan.repositories import Repositories
from envbuild.sources.pypi.project import LocalProject


@dataclass
class Dependencies:
    """What an environment's own package lists and its dependency files ask for, once merged."""

    platform: Platform
    pip: list[str] = field(default_factory=list)
    conda: list[str] = field(default_factory=list)
    projects: dict[str, LocalProject] = field(default_factory=dict)
    components: Choice = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    needs_python: Place | None = None
    """The location of the first pip requirement, if there is one."""
    pythons: tuple[str, ...] = ()
    """The versions of Python that suit the files, best first, for when nothing else gives a version."""
    repositories: Repositories = field(default_factory=Repositories)
