"""Find, read and write a data set in MNIST's IDX format, with numpy alone."""

from __future__ import annotations

import gzip
import struct
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from report import Failed

if TYPE_CHECKING:
    from numpy.typing import NDArray

SIDE = 28
CLASSES = 10
_STEMS = {"train": "train", "test": "t10k"}
_GZIP_MAGIC = b"\x1f\x8b"
_UNSIGNED_BYTES = b"\x00\x00\x08"


class DataError(Failed):
    """The data folder is not a usable data set."""


class Split(NamedTuple):
    images: NDArray[np.uint8]
    labels: NDArray[np.uint8]


def load(folder: Path, split: str) -> Split:
    """Read the "train" or the "test" split."""
    if not folder.is_dir():
        raise DataError(f"the data folder {folder} does not exist")
    images_path = find(folder, split, "images", 3)
    labels_path = find(folder, split, "labels", 1)
    images, labels = read_idx(images_path, 3), read_idx(labels_path, 1)
    if images.shape[1:] != (SIDE, SIDE):
        raise DataError(f"{images_path} holds {images.shape[1]}x{images.shape[2]} images, not {SIDE}x{SIDE}")
    if len(images) != len(labels):
        raise DataError(f"{images_path} has {len(images)} images but {labels_path} has {len(labels)} labels")
    if len(labels) == 0:
        raise DataError(f"{images_path} holds no images")
    if labels.max() >= CLASSES:
        raise DataError(f"{labels_path} has the label {labels.max()}; labels must be 0 to {CLASSES - 1}")
    return Split(images, labels)


def find(folder: Path, split: str, kind: str, dimensions: int) -> Path:
    """Locate one file. Windows unpackers write `images.idx3` where the archive's name has `images-idx3`."""
    names = [
        f"{_STEMS[split]}-{kind}{separator}idx{dimensions}-ubyte{suffix}"
        for separator in "-."
        for suffix in ("", ".gz")
    ]
    for parent in (folder, folder / split):
        for name in names:
            if (parent / name).is_file():
                return parent / name
    raise DataError(f"{names[0]} (or .gz) is in neither {folder} nor its {split}/ folder")


def read_idx(path: Path, dimensions: int) -> NDArray[np.uint8]:
    """Read an IDX array of unsigned bytes."""
    data = _contents(path)
    header = 4 + 4 * dimensions
    if data[:4] != _UNSIGNED_BYTES + bytes([dimensions]):
        raise DataError(f"{path} is not a {dimensions}-dimensional IDX file of bytes; download it again")
    if len(data) < header:
        raise DataError(f"{path} is truncated inside its header; download it again")
    shape = struct.unpack(f">{dimensions}I", data[4:header])
    expected = 1
    for length in shape:
        expected *= length
    actual = len(data) - header
    if actual != expected:
        fault = "truncated" if actual < expected else "too long"
        raise DataError(f"{path} is {fault}: its header promises {expected} bytes and it holds {actual}")
    return np.frombuffer(data, np.uint8, offset=header).reshape(shape)


def write_idx(path: Path, values: NDArray[np.uint8]) -> None:
    header = _UNSIGNED_BYTES + struct.pack(f">B{values.ndim}I", values.ndim, *values.shape)
    path.write_bytes(header + values.tobytes())


def _contents(path: Path) -> bytes:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror}") from error
    # Go by the content: browsers unpack a download and leave its .gz name.
    if not data.startswith(_GZIP_MAGIC):
        return data
    try:
        return gzip.decompress(data)
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"{path} is a truncated or damaged gzip file; download it again") from error


def as_input(images: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Give images the form that LeNet-5 takes: one channel, a border to 32x32, values from -1 to 1."""
    padded = np.pad(images, ((0, 0), (2, 2), (2, 2)), mode="constant")
    scaled = padded.astype(np.float32) / 127.5 - 1
    return scaled.astype(np.float32, copy=False).reshape(-1, 1, SIDE + 4, SIDE + 4)
