"""Keep the shipped environments usable by name in a project's subfolders."""

import json
from collections.abc import Collection
from pathlib import Path

from envbuild.base import paths
from envbuild.matrix.load import LOCAL_MATRIX, find_matrix, load_matrix
from envbuild.plan.planner import make_plan


def shipped_matrix_for(names: Collection[str]) -> Path | None:
    """Return the default shipped matrix if the names are its environments, and not those of a matrix above.

    A matrix in the current folder always hides the shipped one.
    """
    if not names or LOCAL_MATRIX.exists():
        return None
    shipped = paths.default_matrix()
    # The lock has the same names as the plan, and is much quicker to read.
    if not json.loads(shipped.with_suffix(".lock").read_bytes())["environments"].keys() >= {*names}:
        return None
    found = find_matrix(None)
    is_ours = not found.shipped and make_plan(load_matrix(found.path)).environments.keys() & {*names}
    return None if is_ours else Path(shipped.stem)
