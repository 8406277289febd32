"""Tell a downloaded file from what a server sends in its place, and undo an encoding that it added."""

import gzip
import re
import shutil
import zlib
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import urllib3

from envbuild.net.retry import Unavailable

_CHUNK = 1 << 20
_HEAD_BYTES = 4096
_GZIP = b"\x1f\x8b"
# Some servers put other words in Content-Encoding, such as a character set.
_ENCODINGS = ("gzip", "deflate", "br", "zstd", "compress")
_PROLOGUE = rb"(?is)(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?(?:\s|<\?(?:(?!\?>).)*\?>|<!--(?:(?!-->).)*-->)*"
_PAGE = re.compile(_PROLOGUE + rb"<(?:!doctype\s+html|html|head|body)[\s>]")
_TAG = re.compile(
    _PROLOGUE + rb"<(?:!--|(?:meta|script|title|form|div|p|a|h\d|link|style|center|iframe)[\s>])"
)
_CONTROL_CHARACTER = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_PAGE_NAMES = (".html", ".htm", ".xhtml")
_BINARY_NAMES = (
    *(".bin", ".pt", ".pth", ".ckpt", ".safetensors", ".onnx", ".gguf", ".h5", ".pb", ".tflite", ".mindir"),
    *(".npy", ".npz", ".pkl", ".parquet", ".arrow"),
    *(".whl", ".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".zst"),
)


def encodings_of(headers: Mapping[str, str]) -> list[str]:
    """Return the encodings of a response's body, in the order in which they were applied."""
    words = (
        word.strip().removeprefix("x-") for word in headers.get("Content-Encoding", "").lower().split(",")
    )
    return [word for word in words if word in _ENCODINGS]


def decode(body: Path, headers: Mapping[str, str], target: Path, limit: int | None = None) -> None:
    """Write a response's body to `target` without its encodings. Stop once it has more than `limit` bytes."""
    encodings = encodings_of(headers)
    if unknown := set(encodings).difference(urllib3.HTTPResponse.CONTENT_DECODERS):
        raise Unavailable(f"it sent the file encoded as {min(unknown)}, which was not asked for")
    with body.open("rb") as encoded, target.open("wb") as plain:
        if encodings == ["gzip"]:
            # urllib3 does not notice a stream that is cut short.
            read = gzip.GzipFile(fileobj=encoded).read
        else:
            named = {"Content-Encoding": ", ".join(encodings)}
            read = urllib3.HTTPResponse(encoded, named, preload_content=False).read  # type: ignore[assignment]
        try:
            for chunk in iter(partial(read, _CHUNK), b""):
                plain.write(chunk)
                if limit is not None and plain.tell() > limit:
                    break
        except (gzip.BadGzipFile, EOFError, zlib.error, urllib3.exceptions.DecodeError) as error:
            raise Unavailable(f"what it sent is not valid {' and '.join(encodings)}") from error


def decode_in_place(body: Path, headers: Mapping[str, str], filename: str) -> None:
    """Undo a response's encodings, unless they only describe the file, as some servers' do a .tar.gz."""
    if not (encodings := encodings_of(headers)):
        return
    decode(body, headers, decoded := body.with_name(f"{body.name}.decoded"))
    is_gzip_file = filename.lower().endswith((".gz", ".tgz")) or "gzip" in headers.get("Content-Type", "")
    if not (encodings == ["gzip"] and is_gzip_file and not _head(decoded).startswith(_GZIP)):
        shutil.move(decoded, body)


def why_not_the_file(body: Path, headers: Mapping[str, str], filename: str) -> str | None:
    """Return what a server sent instead of the file, or None if there is no sign that it did."""
    head, name = _head(body), filename.lower()
    kind = headers.get("Content-Type", "").partition(";")[0].strip().lower()
    if not head:
        return "no bytes"
    if head.startswith(b"version https://git-lfs.github.com/spec/"):
        return "a Git LFS pointer"
    # Without its zero bytes, UTF-16 reads as ASCII. The type alone proves nothing, as scripts often leave it.
    text = head.replace(b"\0", b"")
    if not name.endswith(_PAGE_NAMES) and (_PAGE.match(text) or ("html" in kind and _TAG.match(text))):
        return "a web page"
    is_text = not _CONTROL_CHARACTER.search(head)
    is_message = kind.endswith(("html", "json", "xml")) or (kind == "text/plain" and len(head) < _HEAD_BYTES)
    is_not_a_table = kind.endswith("json") and head.startswith(b"{") and name.endswith((".csv", ".tsv"))
    if is_text and ((is_message and name.endswith(_BINARY_NAMES)) or is_not_a_table):
        return f"a message ({kind})"
    return None


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)
