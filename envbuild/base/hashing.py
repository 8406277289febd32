"""Hashes of files and of values."""

import hashlib
from pathlib import Path
from typing import IO


def sha256_of(path: Path) -> str:
    return hash_of(path, "sha256")


def hash_of(path: Path, algorithm: str, prefix: bytes = b"") -> str:
    """Return the hash of `prefix` followed by a file. A weak kind serves to compare with another tool's."""
    with path.open("rb") as file:
        return hash_of_stream(file, algorithm, prefix)


def sha256_of_stream(stream: IO[bytes]) -> str:
    return hash_of_stream(stream, "sha256")


def hash_of_stream(stream: IO[bytes], algorithm: str, prefix: bytes = b"") -> str:
    hasher = hashlib.new(algorithm, prefix, usedforsecurity=False)
    while chunk := stream.read(1 << 20):
        hasher.update(chunk)
    return hasher.hexdigest()


def digest(*parts: str | bytes) -> str:
    """Return one SHA-256 for a sequence of values. Each is hashed separately, so their boundaries count."""
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return hasher.hexdigest()
