"""Find what `envbuild trust` is asked about: a bundle, an image, a matrix, or a folder with no matrix yet."""

from pathlib import Path

from envbuild.base.diagnostics import silenced
from envbuild.features.revive.guess.init import of_repository, propose
from envbuild.matrix.load import LOCAL_MATRIX, find_matrix
from envbuild.publish.bundle.reader import open_bundle
from envbuild.publish.by_name import open_published
from envbuild.workspace import open_file
from envbuild.workspace.trust.access import Access


def matrix_path(chosen: Path | None, *, may_be_gone: bool) -> Path:
    """Return the matrix that other commands would use, or else the one that `init` would write."""
    if chosen and not chosen.exists() and (may_be_gone or chosen.suffix in (".yaml", ".yml")):
        return chosen
    found = find_matrix(chosen)
    return LOCAL_MATRIX if found.shipped and not chosen else found.path


def bundle_accesses(path: Path) -> list[Access]:
    """Return what a bundle asks of this machine."""
    with open_bundle(path, offline=True) as workspace:
        return workspace.accesses()


def published_accesses(name: str, platform: str | None) -> list[Access]:
    """Return what a published image asks of this machine."""
    with open_published(name, platform, offline=False) as workspace:
        return workspace.accesses()


def matrix_accesses(path: Path) -> list[Access]:
    """Return what a matrix asks of this machine, or what `init` and `revive` would ask if there is none."""
    with open_file(path, offline=True) as workspace:
        asked = workspace.accesses()
        if not path.exists():
            asked += of_repository(path)
            # `revive` goes on to lock the matrix that it proposes.
            with silenced():
                proposal = propose(path, offline=True)
            if proposal:
                asked += workspace.with_text(proposal.draft.text).accesses()
        elif not asked:
            _ = workspace.plan  # If it has mistakes, what it asks for is not known.
        return list(dict.fromkeys(asked))
