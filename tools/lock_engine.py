"""Write dockerfiles/engine.lock: the conda-forge files of the embedded engine."""

import json

from envbuild import atomic, paths
from envbuild.sources.conda import CONDA
from envbuild.sources.conda.request import CondaRequest
from envbuild.sources.connections import open_user_connections
from envbuild.sources.model import Group

# Podman links SQLite without declaring it.
WANTED = ("podman=5.8", "libsqlite")
# Podman 5 no longer uses CNI, and nothing that we run uses the others.
UNUSED = (
    "cni",
    "cni-plugins",
    "jq",
    "oniguruma",
    "icu",
    "libstdcxx",
    "libstdcxx-ng",
    "libgomp",
    "_openmp_mutex",
)


def main() -> None:
    group = Group.installed("engine")
    request = CondaRequest(specs={group: WANTED}, virtual={"__glibc": "2.28"})
    with open_user_connections() as connections:
        files = CONDA.resolver(connections, refresh=True).resolve(request, (), None)[group]
    lines = [
        json.dumps(file.model_dump(exclude_defaults=True, exclude={"depends", "conflicts"}))
        for file in files
        if file.name not in UNUSED
    ]
    atomic.write_text(paths.DOCKERFILES / "engine.lock", "[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
