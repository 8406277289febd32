"""Write the part of a SIF file that comes before its file system.

Apptainer's own `sif new` gives each file a random ID and the current time. The layout is that of version 1
of the format, as `pkg/sif` in github.com/apptainer/sif defines it.
"""

import struct
from collections.abc import Mapping
from dataclasses import dataclass

from envbuild.base.platforms import Platform
from envbuild.image.tar import EPOCH

# The launch line, magic, version, architecture and ID; the two times; the free and total numbers of
# descriptors; and the offsets and sizes of the descriptors and the data.
_HEADER = struct.Struct("<32s10s3s3s16s8q")
# The type, whether it is used, the ID, group and link; the offset, size and padded size; the two times; the
# user and group; the name; and the details of that type.
_DESCRIPTOR = struct.Struct("<i?3I7q128s384s")
_PAGE = 4096
# The spare descriptors let `apptainer sign` and `apptainer overlay create` add to the file.
_DESCRIPTORS = 48
_DATA_OFFSET = _PAGE + _DESCRIPTORS * _DESCRIPTOR.size
_FIRST_GROUP = 0xF0000001
_PARTITION, _SIGNATURE, _JSON = 0x4004, 0x4005, 0x4006
_SQUASHFS, _PRIMARY_SYSTEM = 1, 2
_ARCHITECTURES = {"amd64": b"02", "arm64": b"04"}


def is_plain_sif(start: bytes) -> bool:
    """Return whether these bytes start a SIF file to which nobody has added an overlay or a signature."""
    if len(start) < _DATA_OFFSET or _HEADER.unpack_from(start)[1] != b"SIF_MAGIC\0":
        return False
    kinds = [one[0] for one in _DESCRIPTOR.iter_unpack(start[_PAGE:_DATA_OFFSET]) if one[1]]
    return kinds.count(_PARTITION) == 1 and _SIGNATURE not in kinds


@dataclass(frozen=True)
class Header:
    """The global header, the descriptors and the JSON documents of a SIF file with one SquashFS partition."""

    platform: Platform
    identifier: bytes
    """The 16 bytes of the file's UUID."""
    documents: Mapping[str, bytes]

    @property
    def size(self) -> int:
        """The offset at which the file system must start."""
        end = _DATA_OFFSET + sum(map(len, self.documents.values()))
        return end + -end % _PAGE

    def encode(self, file_size: int) -> bytes:
        """Return the first `size` bytes of a file whose file system ends at `file_size`."""
        architecture = _ARCHITECTURES[self.platform.architecture]
        descriptors: list[bytes] = []

        def describe(kind: int, offset: int, size: int, padding: int, name: str, details: bytes) -> None:
            identity = (kind, True, len(descriptors) + 1, _FIRST_GROUP, 0)
            extent = (offset, size, size + padding)
            descriptors.append(
                _DESCRIPTOR.pack(*identity, *extent, EPOCH, EPOCH, 0, 0, name.encode(), details)
            )

        end = _DATA_OFFSET
        for name, content in self.documents.items():
            describe(_JSON, end, len(content), 0, name, b"")
            end += len(content)
        partition = struct.pack("<2i3s", _SQUASHFS, _PRIMARY_SYSTEM, architecture)
        describe(_PARTITION, self.size, file_size - self.size, self.size - end, "", partition)
        header = _HEADER.pack(
            *(b"#!/usr/bin/env run-singularity\n", b"SIF_MAGIC", b"01", architecture, self.identifier),
            *(EPOCH, EPOCH, _DESCRIPTORS - len(descriptors), _DESCRIPTORS),
            *(_PAGE, _DATA_OFFSET - _PAGE, _DATA_OFFSET, file_size - _DATA_OFFSET),
        )
        front = (header.ljust(_PAGE, b"\0") + b"".join(descriptors)).ljust(_DATA_OFFSET, b"\0")
        return (front + b"".join(self.documents.values())).ljust(self.size, b"\0")
