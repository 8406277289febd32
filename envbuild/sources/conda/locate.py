"""Find the addresses of a conda channel."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from envbuild.base.parsing.document import parse_document
from envbuild.base.parsing.text import read_settings
from envbuild.net.mirrors import Mirrors

CONDA_FORGE = "conda-forge"


def roots(mirrors: Mirrors, channel: str) -> list[str]:
    """Return the addresses to try for a channel, in order.

    The user's mirrors come first, followed by the matrix's address. For conda-forge, or if the matrix gives
    none, they are followed by this machine's mirrors and the public address.
    """

    def defaults() -> Iterator[str]:
        if channel != CONDA_FORGE and (declared := list(mirrors.declared(channel))):
            yield from declared
            return
        from rattler import Channel

        yield from conda_mirrors(channel)
        yield Channel(channel).base_url

    return mirrors.roots(channel, defaults())


def conda_mirrors(channel: str) -> Iterator[str]:
    """Yield the addresses that this machine's conda settings give for the channel."""
    if alias := os.environ.get("CONDA_CHANNEL_ALIAS"):
        yield f"{alias.rstrip('/')}/{channel}"
    named = [Path(file)] if (file := os.environ.get("CONDARC")) else []
    for path in (*named, Path.home() / ".condarc", Path.home() / ".mambarc", Path("/etc/conda/.condarc")):
        # To pass over a file that is not YAML would send a private channel's name to the public server.
        settings = parse_document(read_settings(path), str(path), []) or {}
        with suppress(AttributeError, TypeError):
            yield from (settings.get("mirrored_channels") or {}).get(channel, [])
            for root in ((settings.get("custom_channels") or {}).get(channel), settings.get("channel_alias")):
                if root:
                    yield f"{root.rstrip('/')}/{channel}"
            listed = settings.get("channels") or []
            yield from (url for url in listed if "://" in url and url.rstrip("/").endswith(f"/{channel}"))
