"""Give `editing.py` a matrix as plain text, and turn its result back into the bytes of the user's file."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path
from typing import Any

from envbuild.base.parsing.document import as_written, for_parser, parse_document
from envbuild.base.parsing.layout import NEWLINE
from envbuild.base.parsing.text import decode_text
from envbuild.errors import InputError, MatrixError

# The bytes of a comment in another encoding travel through the edits as private-use characters.
_STAND_INS = {0xDC00 + byte: 0x10FE00 + byte for byte in range(0x80, 0x100)}
_BYTES = {stand_in: escape for escape, stand_in in _STAND_INS.items()}


@dataclass(frozen=True)
class SavedText:
    """A valid matrix file, in whatever encoding, line ends and indentation its editor gave it."""

    path: Path
    data: bytes

    @cached_property
    def text(self) -> str:
        """The same lines in the form that the parser takes. Raises InputError if an edit would harm them."""
        if self._encode(self._written) != self.data:
            raise InputError(f"an edit cannot keep the encoding of {self.path}", "Save the file as UTF-8.")
        plain = NEWLINE.sub("\n", self._written).translate(_STAND_INS)
        text = for_parser(decode_text(plain.encode(), self.path))
        if re.search("[\x85\u2028\u2029]", text):
            cause = f"{self.path} ends a line with a Unicode line separator, so it cannot be edited"
            raise InputError(cause, "Save it with ordinary line ends.")
        return text

    def edited(self, text: str) -> bytes:
        """Return the file with the changes that lead from `self.text` to `text`, and no others."""
        wanted = self._document(text)
        for candidate in self._candidates(text):
            with suppress(MatrixError):
                if self._document(decode_text(data := self._encode(candidate), self.path)) == wanted:
                    return data
        raise InputError(
            f"envbuild cannot safely edit {self.path} as it is written", "Indent it with spaces."
        )

    def _candidates(self, text: str) -> Iterator[str]:
        """Yield texts whose new lines have spaces or tabs, the likelier first. A section cannot have both."""
        for has_tabs in (True, False) if "\n\t" in NEWLINE.sub("\n", self._written) else (False,):
            yield "".join(self._lines(text, has_tabs))

    def _lines(self, text: str, has_tabs: bool) -> Iterator[str]:
        ending = found[0] if (found := NEWLINE.search(self._written)) else "\n"
        written = re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", self._written)
        old, new = (one.removesuffix("\n").split("\n") for one in (self.text, text))
        for kind, start, end, first, last in SequenceMatcher(None, old, new).get_opcodes():
            if kind == "equal":
                yield from written[start:end]
                if last < len(new) and not written[end - 1].endswith(("\r", "\n")):
                    yield ending
                continue
            for line in new[first:last]:
                if has_tabs:
                    line = re.sub("^(  )+", lambda indent: "\t" * (len(indent[0]) // 2), line)
                yield as_written(line).translate(_BYTES) + ending

    @cached_property
    def _written(self) -> str:
        try:
            return self.data.decode(json.detect_encoding(self.data), "surrogateescape")
        except UnicodeDecodeError:
            return decode_text(self.data, self.path)

    def _encode(self, text: str) -> bytes:
        return text.encode(json.detect_encoding(self.data), "surrogateescape")

    def _document(self, text: str) -> Any:
        return parse_document(text, str(self.path), [])
