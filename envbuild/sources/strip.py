"""Remove the debugging sections from an ELF file. Symbols stay, so a backtrace still has names.

binutils' strip rewrites the whole layout, which is known to break libraries that patchelf has edited. That
includes most libraries in wheels. This module only moves data that comes after the last loaded byte.
"""

import hashlib
import io
from typing import Any, BinaryIO

from elftools.common.exceptions import ELFError
from elftools.construct import ConstructError
from elftools.elf.structs import ELFStructs

from envbuild.store.tree import Entry, read_range
from envbuild.store.tree_cache import TreeWriter

_MAGIC = b"\x7fELF\x02\x01"
_STRUCTS: Any = ELFStructs(little_endian=True, elfclass=64)
_STRUCTS.create_basic_structs()
_STRUCTS.create_advanced_structs(None, None, None)
_HEADER_BYTES, _SEGMENT_BYTES, _SECTION_BYTES = 64, 56, 64


class _EntryReader:
    """Reads one file from a tree's stored contents, with offsets relative to the start of that file."""

    def __init__(self, file: BinaryIO, entry: Entry) -> None:
        self._file, self._entry = file, entry

    def read(self, start: int, size: int) -> bytes:
        if start + size > self._entry.size:
            raise ELFError("it is cut short")
        return b"".join(read_range(self._file, self._entry.offset + start, size))

    def table(self, struct: Any, start: int, count: int, size: int) -> list[Any]:
        stream = io.BytesIO(self.read(start, count * size))
        return [struct.parse_stream(stream) for _ in range(count)]


def strip_last(writer: TreeWriter, entry: Entry) -> Entry:
    """Strip the most recently written file in place, and return its new entry.

    A file that is not an ELF file with a known layout is left unchanged.
    """
    try:
        plan = _plan(_EntryReader(writer.file, entry), entry.size)
    except (ELFError, ConstructError):
        return entry
    if not plan:
        return entry
    header, kept, tail = plan
    for offset, data in ((0, header), (kept, tail)):
        writer.file.seek(entry.offset + offset)
        writer.file.write(data)
    entry = entry._replace(size=kept + len(tail))
    writer.end = entry.offset + entry.size
    total = hashlib.sha256()
    for chunk in writer.read(entry):
        total.update(chunk)
    return entry._replace(digest=total.hexdigest())


def _plan(file: _EntryReader, size: int) -> tuple[bytes, int, bytes] | None:
    """Return the new header, the number of bytes that stay in place, and the bytes that follow them.

    Return None if the file has nothing to strip, or cannot be stripped safely.
    """
    if file.read(0, len(_MAGIC)) != _MAGIC:
        return None
    raw_header = file.read(0, _HEADER_BYTES)
    header = _STRUCTS.Elf_Ehdr.parse(raw_header)
    if not header.e_phnum or header.e_shstrndx >= header.e_shnum:
        return None
    (name_table,) = file.table(
        _STRUCTS.Elf_Shdr, header.e_shoff + header.e_shstrndx * _SECTION_BYTES, 1, _SECTION_BYTES
    )
    names = file.read(name_table.sh_offset, name_table.sh_size)
    if b".debug_" not in names:
        return None
    segments = file.table(_STRUCTS.Elf_Phdr, header.e_phoff, header.e_phnum, _SEGMENT_BYTES)
    sections = file.table(_STRUCTS.Elf_Shdr, header.e_shoff, header.e_shnum, _SECTION_BYTES)
    loaded = max(
        header.e_phoff + header.e_phnum * _SEGMENT_BYTES, *(one.p_offset + one.p_filesz for one in segments)
    )
    stored = [one for one in sections if one.sh_type != "SHT_NOBITS" and one.sh_size]
    ends = {id(one): one.sh_offset + one.sh_size for one in stored}
    # Some programs append their own data after the sections, and must be left unchanged.
    if size != max(header.e_shoff + header.e_shnum * _SECTION_BYTES, *ends.values()):
        return None
    kept = max([loaded, *(ends[id(one)] for one in stored if one.sh_offset < loaded)])
    movable = [one for one in stored if one.sh_offset >= loaded]
    if not any(names.startswith(b".debug_", one.sh_name) for one in movable):
        return None
    tail = bytearray()
    for section in movable:
        if names.startswith(b".debug_", section.sh_name):
            # Keep an empty entry, because symbols refer to their sections by index.
            section.sh_type, section.sh_flags, section.sh_size = "SHT_NOBITS", 0, 0
        content = file.read(section.sh_offset, section.sh_size)
        tail += bytes(-(kept + len(tail)) % max(8, section.sh_addralign))
        section.sh_offset = kept + len(tail)
        tail += content
    tail += bytes(-(kept + len(tail)) % 8)
    header.e_shoff = kept + len(tail)
    tail += b"".join(map(_STRUCTS.Elf_Shdr.build, sections))
    return _STRUCTS.Elf_Ehdr.build(header), kept, bytes(tail)
