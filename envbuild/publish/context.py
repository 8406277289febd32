"""An environment as a folder that `docker build` takes."""

from contextlib import closing
from pathlib import Path

from envbuild.plan.model import Environment
from envbuild.workspace import Workspace


def write_context(workspace: Workspace, environment: Environment, folder: Path) -> None:
    from envbuild.build.context import write_folder
    from envbuild.build.unpacker import Unpacker
    from envbuild.store.tree_cache import TreeCache

    with (
        workspace.using_store(),
        closing(Unpacker(workspace.fetcher, TreeCache(workspace.store))) as unpacker,
    ):
        write_folder(workspace.recipe(environment), environment.name, folder, unpacker)
