"""The checks that come with every image: what each runs in its container, and how its output is judged."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial

from envbuild.check import imports, libraries, versions
from envbuild.check.code_uses import code_uses
from envbuild.check.result import Verdict
from envbuild.lock.model import Locked
from envbuild.plan.model import Environment
from envbuild.render.scripts import own_script

_FOLDER = "/envbuild/checks"


@dataclass(frozen=True)
class BuiltIn:
    """One built-in check of one environment."""

    script: str
    files: Mapping[str, bytes]
    """The files that the script finds in /envbuild/checks."""
    judge: Callable[[Iterable[str]], Verdict]
    seconds: int = 600
    root: bool = False
    bare: bool = False
    """Whether it gets no GPU and no stand-in libraries, so that its verdict is the same on every host."""


def built_in(name: str, environment: Environment, locked: Locked) -> BuiltIn:
    return {"versions": _versions, "libraries": _libraries, imports.NAME: _imports}[name](environment, locked)


def _programs(*names: str) -> dict[str, bytes]:
    return {name: own_script(name) for name in names}


def _versions(environment: Environment, locked: Locked) -> BuiltIn:
    return BuiltIn(
        f"bash {_FOLDER}/{versions.PROGRAM}",
        _programs(versions.PROGRAM, versions.OVERWRITES_PROGRAM) | versions.probes(environment),
        partial(versions.judge, environment=environment, locked=locked),
    )


def _libraries(environment: Environment, locked: Locked) -> BuiltIn:
    from_host = [pattern for layer in environment.layers for pattern in layer.settings.host_libraries]
    judge = partial(libraries.judge, allowed_missing=[*from_host, *libraries.optional(environment)])
    return BuiltIn(f"perl {_FOLDER}/{libraries.PROGRAM}", _programs(libraries.PROGRAM), judge, bare=True)


def _imports(environment: Environment, locked: Locked) -> BuiltIn:
    code = code_uses(environment, locked)
    asked = imports.requests(environment, locked, code)
    files = {f"{index}.json": json.dumps(request).encode() for index, request in enumerate(asked.values())}
    lines = (
        f"{python} {_FOLDER}/{imports.PROGRAM} {_FOLDER}/{file}"
        for python, file in zip(asked, files, strict=True)
    )
    # As root, like a plain `docker run`: some packages write into their own folder when they are imported.
    return BuiltIn(
        "\n".join(lines),
        _programs(imports.PROGRAM, imports.HELPER) | files,
        partial(imports.judge, asked=list(asked.values()), code=code),
        seconds=3600,
        root=True,
    )
