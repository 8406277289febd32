"""The mirrors that this machine's pip, conda and apt are set to use. Unreadable settings count as none."""

import configparser
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import platformdirs
import yaml


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""


def pip_indexes() -> Iterator[str]:
    yield from filter(None, map(os.environ.get, ("PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL")))
    name = "pip.ini" if os.name == "nt" else "pip.conf"
    folders = [
        platformdirs.user_config_path("pip", appauthor=False, roaming=True),
        Path.home() / ".config/pip",
        Path.home() / ".pip",
        Path("/etc"),
    ]
    named = [Path(file)] if (file := os.environ.get("PIP_CONFIG_FILE")) else []
    for path in (*named, *(folder / name for folder in folders)):
        settings = configparser.RawConfigParser()
        with suppress(configparser.Error):
            settings.read_string(_text(path))
        for section in ("install", "global"):
            for key in ("index-url", "index_url"):
                if address := settings.get(section, key, fallback=""):
                    yield address


def conda_mirrors(channel: str) -> Iterator[str]:
    if alias := os.environ.get("CONDA_CHANNEL_ALIAS"):
        yield f"{alias.rstrip('/')}/{channel}"
    named = [Path(file)] if (file := os.environ.get("CONDARC")) else []
    for path in (*named, Path.home() / ".condarc", Path.home() / ".mambarc", Path("/etc/conda/.condarc")):
        with suppress(yaml.YAMLError, AttributeError, TypeError):
            settings = yaml.safe_load(_text(path)) or {}
            yield from (settings.get("mirrored_channels") or {}).get(channel, [])
            for root in ((settings.get("custom_channels") or {}).get(channel), settings.get("channel_alias")):
                if root:
                    yield f"{root.rstrip('/')}/{channel}"
            listed = settings.get("channels") or []
            yield from (url for url in listed if "://" in url and url.rstrip("/").endswith(f"/{channel}"))


def debian_mirrors(archive: str, folder: Path = Path("/etc/apt")) -> Iterator[str]:
    """`archive` is debian or debian-security, which is how every mirror's address ends."""
    for address, components in _apt_entries(folder):
        if "main" not in components:
            continue
        listed = [address]
        if address.startswith("mirror+file:"):
            listed = re.findall(r"^https?://\S+", _text(Path(address.partition(":")[2])), re.MULTILINE)
        yield from (url for url in listed if re.fullmatch(rf"https?://.*/{archive}/?", url))


def _apt_entries(folder: Path) -> Iterator[tuple[str, list[str]]]:
    from debian.deb822 import Deb822

    for path in (folder / "sources.list", *sorted(folder.glob("sources.list.d/*.list"))):
        for found in re.finditer(r"^deb\s+(?:\[.*?\]\s+)?(\S+)\s+\S+([^#\n]*)", _text(path), re.MULTILINE):
            yield found[1], found[2].split()
    for path in sorted(folder.glob("sources.list.d/*.sources")):
        for entry in Deb822.iter_paragraphs(_text(path).splitlines()):
            if entry.get("Enabled", "yes") != "no":
                for address in entry.get("URIs", "").split():
                    yield address, entry.get("Components", "").split()
