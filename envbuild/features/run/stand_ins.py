"""Give a container that has no GPU the libraries that stand in for the host's driver."""

from envbuild.base.progress import say
from envbuild.errors import EnvbuildError
from envbuild.plan.model import Environment
from envbuild.sources.model import Group
from envbuild.store import archives
from envbuild.workspace import Workspace

# The loader looks here last, so a stand-in cannot hide a real driver that the engine adds by itself.
_FOLDER = "/usr/lib"


def stand_in_files(workspace: Workspace, environment: Environment) -> dict[str, bytes]:
    """Return the stand-ins by their paths in the container, and tell the user what they mean.

    Many commands need no driver, so stand-ins that cannot be had are only a warning.
    """
    wanted = [(one.name, *pair) for one in environment.layers for pair in one.settings.stand_ins.items()]
    if not wanted:
        return {}
    locked = workspace.lock.get(environment.key)
    if not locked or any(Group.input(layer, name) not in locked.inputs for layer, name, _ in wanted):
        say("Programs that need the GPU's driver will not load. Run `envbuild lock`, and try again.")
        return {}
    files: dict[str, bytes] = {}
    try:
        for layer, name, spec in wanted:
            file = locked.input(layer, name)
            path = workspace.fetcher.path(file)
            if spec.take:
                members = archives.matching_members(path, file.filename, spec.take)
                files |= {member: content.read() for member, _, content in members}
            else:
                files[file.filename] = path.read_bytes()
    except EnvbuildError as error:
        say(f"Programs that need the GPU's driver will not load, for lack of a stand-in: {error.cause}")
        return {}
    say(f"A stub replaces {', '.join(files)}, so programs load but must be told to use the CPU.")
    return {f"{_FOLDER}/{name}": content for name, content in files.items()}
