"""SHA-256 of files and of values."""

import hashlib
from pathlib import Path
from typing import IO


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return sha256_of_stream(file)


def sha256_of_stream(stream: IO[bytes]) -> str:
    hasher = hashlib.sha256()
    while chunk := stream.read(1 << 20):
        hasher.update(chunk)
    return hasher.hexdigest()


def digest(*parts: str | bytes) -> str:
    """Return one SHA-256 for a sequence of values. Each is hashed separately, so their boundaries count."""
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return hasher.hexdigest()
