"""Cut the debugging sections off an ELF file. Symbols stay, so a backtrace still has names.

binutils' strip lays a file out anew, which is known to break libraries that patchelf has edited, as it has
most in wheels. This moves only what lies behind the last loaded byte.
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


class _Window:
    """One file among the contents of a tree."""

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
    """Strip the file that was written last, where it lies. One that is not understood stays as it is."""
    try:
        plan = _plan(_Window(writer.file, entry), entry.size)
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


def _plan(file: _Window, size: int) -> tuple[bytes, int, bytes] | None:
    """The new header, the number of bytes that stay in place, and what follows them."""
    if file.read(0, len(_MAGIC)) != _MAGIC:
        return None
    raw_header = file.read(0, _HEADER_BYTES)
    header = _STRUCTS.Elf_Ehdr.parse(raw_header)
    if not header.e_phnum or header.e_shstrndx >= header.e_shnum:
        return None
    (listing,) = file.table(
        _STRUCTS.Elf_Shdr, header.e_shoff + header.e_shstrndx * _SECTION_BYTES, 1, _SECTION_BYTES
    )
    names = file.read(listing.sh_offset, listing.sh_size)
    if b".debug_" not in names:
        return None
    segments = file.table(_STRUCTS.Elf_Phdr, header.e_phoff, header.e_phnum, _SEGMENT_BYTES)
    sections = file.table(_STRUCTS.Elf_Shdr, header.e_shoff, header.e_shnum, _SECTION_BYTES)
    loaded = max(
        header.e_phoff + header.e_phnum * _SEGMENT_BYTES, *(one.p_offset + one.p_filesz for one in segments)
    )
    stored = [one for one in sections if one.sh_type != "SHT_NOBITS" and one.sh_size]
    ends = {id(one): one.sh_offset + one.sh_size for one in stored}
    # Some programs carry data of their own behind the sections.
    if size != max(header.e_shoff + header.e_shnum * _SECTION_BYTES, *ends.values()):
        return None
    kept = max([loaded, *(ends[id(one)] for one in stored if one.sh_offset < loaded)])
    movable = [one for one in stored if one.sh_offset >= loaded]
    if not any(names.startswith(b".debug_", one.sh_name) for one in movable):
        return None
    tail = bytearray()
    for section in movable:
        if names.startswith(b".debug_", section.sh_name):
            # An empty entry stays, since symbols name their sections by number.
            section.sh_type, section.sh_flags, section.sh_size = "SHT_NOBITS", 0, 0
        content = file.read(section.sh_offset, section.sh_size)
        tail += bytes(-(kept + len(tail)) % max(8, section.sh_addralign))
        section.sh_offset = kept + len(tail)
        tail += content
    tail += bytes(-(kept + len(tail)) % 8)
    header.e_shoff = kept + len(tail)
    tail += b"".join(map(_STRUCTS.Elf_Shdr.build, sections))
    return _STRUCTS.Elf_Ehdr.build(header), kept, bytes(tail)
