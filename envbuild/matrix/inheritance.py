"""What a user's matrix inherits from a shipped one. Upgrading envbuild never adds to it.

Otherwise the user's lock would lack the additions, `--all` would build them, and a new shipped environment
would be merged into one of the user's own that has the same name.
"""

from collections.abc import Mapping

from envbuild.base.parsing.text import place_of
from envbuild.base.progress import say
from envbuild.matrix.schema import EnvironmentSpec, MatrixFile

# The entries that each shipped matrix had when it was first released.
_INHERITED = {
    "mindspore": {"cpu", "cpu-ucx", "cpu-latest", "gpu-cuda101", "gpu-cuda111", "lite", "lite-ndk-r20b"},
    "pytorch": {"torch{pytorch}", "torch25-gpu", "nvcc-cuda124"},
}


def split_shipped(name: str, shipped: MatrixFile) -> tuple[MatrixFile, dict[str, EnvironmentSpec]]:
    """Return a shipped matrix as others inherit it, and its later entries, which they can only extend."""
    entries = {key: one.model_copy(update={"platforms": ()}) for key, one in shipped.environments.items()}
    later = {key: one for key, one in entries.items() if key not in _INHERITED.get(name, entries)}
    inherited = {key: one for key, one in entries.items() if key not in later}
    return shipped.model_copy(update={"environments": inherited}), later


def warn_of_namesakes(matrix: MatrixFile, later: Mapping[str, EnvironmentSpec]) -> None:
    """Warn of each entry whose name may lead its author to think that it adds to a shipped one."""
    for name, entry in matrix.environments.items():
        if name in later and not entry.extends:
            say(
                f"warning: {place_of(name)}: '{name}' takes nothing from the shipped one of that name. "
                f"Write 'extends: {name}' in it to start from that one, or else rename it."
            )
