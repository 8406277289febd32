"""The folders and variables that give a container an environment's mounted data."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from envbuild.base.paths import DATA
from envbuild.build.data.folders import Contents, lay_out
from envbuild.lock.model import Locked
from envbuild.plan.model import Environment
from envbuild.sources.huggingface import cache as hub_cache
from envbuild.store.blobs import Store
from envbuild.store.fetcher import Fetcher


@dataclass(frozen=True)
class DataMounts:
    folders: Mapping[str, Path] = field(default_factory=dict)
    """Maps each path in the container to the folder of the store to mount there, read-only."""
    variables: Mapping[str, str] = field(default_factory=dict)


def data_mounts(
    store: Store,
    fetcher: Fetcher,
    environment: Environment,
    locked: Locked,
    given: Mapping[str, str] | None = None,
) -> DataMounts:
    """Download the data that is not in the image, and return its folders.

    `given` holds the variables that the user sets for this container.
    """
    mounted = environment.mounted_data
    contents: dict[str, Contents] = {f"{DATA}/{name}": locked.data[name].by_path for name in mounted}
    models = {
        name: (one.request, locked.data[name].files)
        for name, one in environment.data.items()
        if hub_cache.is_model(one.request)
    }
    variables = hub_cache.variables({**environment.variables, **(given or {})})
    # The cache is made of symbolic links, which an ordinary user of Windows cannot create.
    if by_name := bool(variables and models.keys() & mounted and sys.platform != "win32"):
        contents[hub_cache.FOLDER] = hub_cache.entries(models)
    folders = {target: lay_out(store, fetcher, one) for target, one in contents.items()}
    return DataMounts(folders, variables if by_name else {})
