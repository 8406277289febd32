"""What guessing a first matrix asks of this machine."""

from collections.abc import Iterator
from pathlib import Path

from envbuild.base.parsing.text import noting_reads
from envbuild.features.revive.guess.declared import read_files
from envbuild.features.revive.guess.survey import survey
from envbuild.project.code.codebase import project_files
from envbuild.project.python_project import metadata_files
from envbuild.workspace.trust.access import Access
from envbuild.workspace.trust.survey import own_files


def of_repository(matrix: Path) -> Iterator[Access]:
    """Yield what `init` reads and writes outside a folder that has no matrix yet."""

    root, read = matrix.parent, list[Path]()
    if root.is_dir():
        with noting_reads(read):
            names = project_files(root)
            found = survey(root, names)
            read_files(matrix, found)
        instructions = (
            *found.dockerfiles,
            *found.readmes,
            *found.scripts,
            *found.python_files,
            *found.apt_files,
        )
        read += (root / name for name in names if name in instructions or name.endswith((".py", ".ipynb")))
        read += (file for name in found.projects for file in metadata_files(root / name).values())
    return own_files(matrix, read)
