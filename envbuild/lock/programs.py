"""Lock the conda-forge packages of a program that envbuild runs on the host."""

import json

from envbuild.base.platforms import Platform
from envbuild.base.progress import say
from envbuild.errors import HostError, InputError
from envbuild.sources.conda import CONDA
from envbuild.sources.conda.request import CondaRequest
from envbuild.sources.model import Group
from envbuild.sources.protocol import Connections
from envbuild.store.programs import Program


def lock_program(connections: Connections, program: Program, platform: Platform) -> str:
    """Return the text of a program's lock for a platform. Raise HostError if it lacks the packages."""
    say(f"Resolving the packages of {program.title} for {platform}")
    group = Group.installed(program.name)
    virtual = {"__glibc": program.oldest_glibc}
    request = CondaRequest(specs={group: program.specs}, virtual=virtual, platform=platform)
    try:
        files = CONDA.resolver(connections, refresh=True).resolve(request, (), None)[group]
    except InputError as error:
        raise HostError(
            f"conda-forge has no {program.specs[0]} that can be installed on {platform.conda_subdir}",
            f"Install {program.alternative}, or use a mirror that has all of conda-forge.",
        ) from error
    lines = [
        json.dumps(file.model_dump(exclude_defaults=True, exclude={"depends", "conflicts"}))
        for file in files
        if file.name not in program.unused
    ]
    return "[\n" + ",\n".join(lines) + "\n]\n"
