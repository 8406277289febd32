"""Replace the tabs and odd spaces that give a YAML file its structure, and leave those in its values alone.

YAML accepts only the space as indentation, but pasted text has no-break spaces and some editors write tabs.
"""

import re
from contextlib import suppress

import yaml

ODD_SPACES = "\xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_ANY_SPACE = " \t" + ODD_SPACES
_TO_SPACE = str.maketrans(dict.fromkeys(ODD_SPACES, " "))

_GAP = f"[ {ODD_SPACES}]"
# After a real space, an odd one starts the value, unless what follows is more structure.
_SEPARATOR = rf"(?:[{ODD_SPACES}]{_GAP}*| {_GAP}*(?=[\[{{|>\"'&*!#]|$|-\s|[\w.-]+:(?:\s|$))| +)"
_STRUCTURE = re.compile(rf"(?:-{_SEPARATOR})*(?:[\w{{}}.-]+{_GAP}*:{_SEPARATOR})?")
_BLOCK_HEADER = re.compile(
    r"((?:-\s+)*)((?:\".*?\"|'.*?'|[^#]+?):\s+)?(?:[&!]\S*\s+)*[|>][+-]?(\d?)[+-]?(\s+#.*|\s*)"
)


def with_plain_structure(text: str) -> str:
    """Return the text with ordinary spaces in its indentation and after its dashes and keys."""
    if text.isascii() and "\n\t" not in text:
        return text
    lines = text.split("\n")
    indents, rests = _split(lines)
    plain = [indent + rest for indent, rest in zip(_without_tabs(indents, lines), rests, strict=True)]
    if plain != lines:
        with suppress(yaml.YAMLError):
            _restore_continued_lines(lines, plain)
    return "\n".join(plain)


def invisible_hint(text: str, line: int) -> str:
    """Return the start of a remedy for a line that cannot be parsed, if it has a character that hides."""
    odd = re.search(f"[{ODD_SPACES}\u200b\ufeff]", "".join(text.split("\n")[line - 1 : line]))
    return f"This line has the invisible U+{ord(odd[0]):04X}; try an ordinary space. " if odd else ""


def _indent(line: str, spaces: str = _ANY_SPACE) -> str:
    return line[: len(line) - len(line.lstrip(spaces))]


def _width(indent: str) -> int:
    return len(indent) + indent.count("\t")


def _split(lines: list[str]) -> tuple[list[str], list[str]]:
    """Return each line's indentation and the rest of it, with the odd spaces of the structure replaced."""
    indents: list[str] = []
    rests: list[str] = []
    while (number := len(rests)) < len(lines):
        indent = _indent(lines[number])
        rest = _STRUCTURE.sub(
            lambda found: found[0].translate(_TO_SPACE), lines[number][len(indent) :], count=1
        )
        indents.append(indent.translate(_TO_SPACE))
        if not (header := _BLOCK_HEADER.fullmatch(rest)):
            rests.append(rest)
            continue
        rests.append(rest[: header.start(4)])
        # The block belongs to its key, or else to its dash, or else to the line before.
        parent = _width(indent) + (len(header[1]) if header[2] else header[1].rfind("-"))
        end = number + 1
        while end < len(lines) and (not lines[end].strip() or _width(_indent(lines[end])) > parent):
            end += 1
        body = lines[number + 1 : end]
        depth = parent + int(header[3]) if header[3] else _block_depth(body, parent, indent)
        for line in body:
            indents.append(_indent(line)[:depth].translate(_TO_SPACE))
            rests.append(line[len(indents[-1]) :])
    return indents, rests


def _block_depth(body: list[str], parent: int, header_indent: str) -> int:
    """Return how many characters of each line of a block scalar are indentation."""
    first = next((line for line in body if line.strip(" \t" + header_indent)), "")
    for spaces in (" " + header_indent, " \t" + header_indent):
        if _width(indent := _indent(first, spaces)) > parent:
            return len(indent)
    return min((len(_indent(line)) for line in body if line.strip()), default=len(first))


def _without_tabs(indents: list[str], lines: list[str]) -> list[str]:
    """Replace the tabs in the indentation of each top-level section.

    A section that is also indented with spaces is left alone: its meaning would depend on the tab width.
    """
    starts = [number for number, line in enumerate(lines) if re.match(r"[^\s#-]", line)]
    result: list[str] = []
    for start, end in zip([0, *starts], [*starts, len(lines)], strict=True):
        numbers = range(start, end)
        is_mixed = any(" " in indents[n] and lines[n].strip()[:1] not in ("", "#") for n in numbers)
        result += (indents[n] if is_mixed else indents[n].replace("\t", "  ") for n in numbers)
    return result


def _restore_continued_lines(lines: list[str], plain: list[str]) -> None:
    """Undo the changes to the later lines of quoted and plain values, which only the parser can recognise."""
    for token in yaml.scan("\n".join(plain), Loader=yaml.BaseLoader):
        if not isinstance(token, yaml.ScalarToken) or token.style in ("|", ">"):
            continue
        assert token.start_mark and token.end_mark, "the scanner marks every token"
        first, last = token.start_mark.line, token.end_mark.line
        depth = len(_indent(plain[first]))
        for number in range(first + 1, min(last + 1, len(lines))):
            line = lines[number]
            indent = _indent(line, " \t" + _indent(lines[first]))
            # A plain value goes on only where it is indented, so odd spaces that do that job are indentation.
            if not token.style and _width(indent) < depth + (token.start_mark.column > depth):
                indent = _indent(line)
            plain[number] = " " * _width(indent) + line[len(indent) :]
