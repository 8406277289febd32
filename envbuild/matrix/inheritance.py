"""What a user's matrix inherits from a shipped one. matrices/INHERITED lists that, and says why."""

from collections.abc import Mapping
from typing import cast

from envbuild.base import paths
from envbuild.base.diagnostics import warn
from envbuild.base.parsing.document import parse_document
from envbuild.base.parsing.text import place_of, read_text
from envbuild.matrix.schema import EnvironmentSpec, MatrixFile


def split_shipped(name: str, shipped: MatrixFile) -> tuple[MatrixFile, dict[str, EnvironmentSpec]]:
    """Return a shipped matrix as others inherit it, and its later entries, which they can only extend."""
    path = paths.MATRICES / "INHERITED"
    names = cast(dict[str, list[str]], parse_document(read_text(path), str(path), []))
    entries = {key: one.model_copy(update={"platforms": ()}) for key, one in shipped.environments.items()}
    later = {key: one for key, one in entries.items() if key not in names.get(name, entries)}
    inherited = {key: one for key, one in entries.items() if key not in later}
    return shipped.model_copy(update={"environments": inherited}), later


def warn_of_namesakes(matrix: MatrixFile, later: Mapping[str, EnvironmentSpec]) -> None:
    """Warn of each entry whose name may lead its author to think that it adds to a shipped one."""
    for name, entry in matrix.environments.items():
        if name in later and not entry.extends:
            warn(
                "shipped-namesake",
                f"{place_of(name)}: '{name}' takes nothing from the shipped one of that name. "
                f"Write 'extends: {name}' in it to start from that one, or else rename it.",
            )
