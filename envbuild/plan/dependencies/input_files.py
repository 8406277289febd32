"""Record the files that a plan is read from, so that their credentials are never copied into an image."""

import os
from collections.abc import Iterable
from pathlib import Path

from envbuild.base.parsing.text import located, place_of
from envbuild.net.urls import has_token
from envbuild.project.conda_file import CondaFile


class InputFiles:
    """Collects `Repositories.files`."""

    def __init__(self) -> None:
        self.has_token: dict[str, bool] = {}

    def note(self, files: Iterable[Path]) -> None:
        for file in files:
            self.has_token.setdefault(os.path.realpath(file), False)

    def note_tokens(self, texts: Iterable[str]) -> None:
        """Note the files in which any of the texts has an address with a token."""
        for text in texts:
            if "://" in text and has_token(text):
                self.has_token[os.path.realpath(place_of(text).file)] = True

    def note_contents(self, read: CondaFile) -> None:
        lines = (*read.pip.requirements, *read.pip.constraints)
        self.note(read.pip.files)
        self.note_tokens([*read.channels, *(located(line.channel, at) for line, at in read.packages)])
        self.note_tokens(value for _, value in read.pip.options)
        self.note_tokens(tie.index for tie in read.pip.ties)
        self.note_tokens(text for one in lines for text in (one.written, one.index or ""))
