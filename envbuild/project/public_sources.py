"""Tell the well-known public sources of packages from those that may be private."""

import re

from envbuild.net.urls import has_credentials
from envbuild.project.knowledge import knowledge


def is_public_address(address: str) -> bool:
    """Return whether an index, a channel or a file is at one of the well-known addresses, with no login."""
    from pypi_simple import PYPI_SIMPLE_ENDPOINT

    found = re.fullmatch(r"https?://(.*)", address)
    if not found or has_credentials(address) or "/.." in address:
        return False
    pypi = PYPI_SIMPLE_ENDPOINT.split("/")[2]
    known = (*knowledge().public_addresses, pypi, f"test.{pypi}")
    return any(f"{found[1]}/".startswith(f"{start}/") for start in known)


def is_public_channel(channel: str) -> bool:
    """Return whether a conda channel, by its name or its address, is a well-known one."""
    if "://" not in channel:
        return channel.partition("/label/")[0] in knowledge().public_channels
    from rattler import Channel

    usual = (Channel(name).base_url for name in knowledge().public_channels)
    return is_public_address(channel) or channel.rstrip("/") + "/" in usual
