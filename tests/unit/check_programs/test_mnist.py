import gzip
from pathlib import Path

import mnist
import numpy as np
import pytest

IMAGES = np.random.RandomState(0).randint(0, 256, (5, 28, 28)).astype(np.uint8)
LABELS = np.array([3, 1, 4, 1, 9], np.uint8)


@pytest.fixture
def folder(tmp_path: Path) -> Path:
    mnist.write_idx(tmp_path / "t10k-images-idx3-ubyte", IMAGES)
    mnist.write_idx(tmp_path / "t10k-labels-idx1-ubyte", LABELS)
    return tmp_path


def test_the_header_is_the_published_one(folder: Path) -> None:
    assert (folder / "t10k-labels-idx1-ubyte").read_bytes() == bytes.fromhex("00000801 00000005 0301040109")


@pytest.mark.parametrize("parent", [".", "test"])
@pytest.mark.parametrize("separator", ["-", "."])
@pytest.mark.parametrize(("suffix", "packed"), [("", False), (".gz", True), (".gz", False)])
def test_every_layout_is_read(folder: Path, parent: str, separator: str, suffix: str, packed: bool) -> None:
    target = folder / "data" / parent
    target.mkdir(parents=True)
    for path in folder.glob("t10k*"):
        content = gzip.compress(path.read_bytes()) if packed else path.read_bytes()
        (target / (path.name.replace("-idx", f"{separator}idx") + suffix)).write_bytes(content)
    split = mnist.load(folder / "data", "test")
    assert np.array_equal(split.images, IMAGES)
    assert np.array_equal(split.labels, LABELS)


def test_a_missing_file_is_named(folder: Path) -> None:
    with pytest.raises(mnist.DataError, match=r"train-images-idx3-ubyte .* neither"):
        mnist.load(folder, "train")


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda data: data[:-1], "truncated: its header promises 3920 bytes and it holds 3919"),
        (lambda data: data[:9], "truncated inside its header"),
        (lambda data: data + b"x", "too long"),
        (lambda data: gzip.compress(data)[:-20], "damaged gzip"),
        (lambda data: b"<html>Not found</html>", "not a 3-dimensional IDX file"),
        (lambda data: b"", "not a 3-dimensional IDX file"),
    ],
)
def test_a_damaged_file_is_refused(folder: Path, damage, words: str) -> None:
    path = folder / "t10k-images-idx3-ubyte"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(mnist.DataError, match=f"t10k-images.*{words}"):
        mnist.load(folder, "test")


@pytest.mark.parametrize(
    ("images", "labels", "words"),
    [
        (IMAGES, LABELS[:4], "5 images but .* 4 labels"),
        (IMAGES[:, :20], LABELS, "20x28 images"),
        (IMAGES, LABELS + 10, "the label 19"),
        (IMAGES[:0], LABELS[:0], "no images"),
    ],
)
def test_files_that_do_not_fit_are_refused(folder: Path, images, labels, words: str) -> None:
    mnist.write_idx(folder / "t10k-images-idx3-ubyte", images)
    mnist.write_idx(folder / "t10k-labels-idx1-ubyte", labels)
    with pytest.raises(mnist.DataError, match=words):
        mnist.load(folder, "test")


def test_input_has_a_black_border_and_runs_from_minus_one_to_one() -> None:
    white = mnist.as_input(np.full((1, 28, 28), 255, np.uint8))
    assert (white.shape, white.dtype) == ((1, 1, 32, 32), np.float32)
    assert (white[0, 0, 2:30, 2:30] == 1).all()
    assert (white == -1).sum() == 32 * 32 - 28 * 28
