"""Find the addresses of an apt repository.

For Debian's archive these are the user's mirrors, this machine's, public ones, Debian's archive of old
releases, and last the snapshot archive.
"""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from envbuild.base.parsing.text import read_settings
from envbuild.net.health import Address
from envbuild.net.mirrors import Mirrors

MAIN_ARCHIVE = "debian"
SECURITY_ARCHIVE = "debian-security"
SNAPSHOT_ARCHIVE = "debian-snapshot"
OLD_RELEASES = "debian-old-releases"
PUBLIC_MIRRORS = {
    MAIN_ARCHIVE: (
        "https://debian.osuosl.org/debian",
        "https://ftp.fau.de/debian",
        "https://mirrors.ocf.berkeley.edu/debian",
        "https://mirrors.ustc.edu.cn/debian",
    ),
    SECURITY_ARCHIVE: (
        "https://security.debian.org/debian-security",
        "https://mirrors.ocf.berkeley.edu/debian-security",
        "https://mirrors.ustc.edu.cn/debian-security",
    ),
}
# Each of these has a folder for the main archive, and one for the security archive.
FALLBACKS = {
    OLD_RELEASES: "https://archive.debian.org",
    SNAPSHOT_ARCHIVE: "https://snapshot.debian.org/archive",
}


def is_official(repository: str) -> bool:
    """Return whether the repository is one of Debian's own, rather than one that a matrix declares."""
    return repository in (MAIN_ARCHIVE, SECURITY_ARCHIVE)


def roots(mirrors: Mirrors, repository: str, snapshot: str | None = None) -> list[str]:
    """Return the addresses to try for a repository, in order.

    `snapshot` is a time at which Debian's archive had the wanted file. If it is given, the snapshot archive
    is tried too.
    """
    if not is_official(repository):
        return mirrors.roots(repository, mirrors.declared(repository))

    def fallback(name: str) -> list[str]:
        default = (FALLBACKS[name],) if mirrors.uses_defaults(repository) else ()
        return [root.rstrip("/") for root in mirrors.configured(name, default)]

    found = mirrors.roots(repository, chain(debian_mirrors(repository), PUBLIC_MIRRORS[repository]))
    found += [f"{root}/{repository}" for root in fallback(OLD_RELEASES)]
    if snapshot:
        for root in fallback(SNAPSHOT_ARCHIVE):
            found.append(Address.on(root, f"{root}/{repository}/{snapshot}", throttles=True))
    return found


def debian_mirrors(archive: str, folder: Path = Path("/etc/apt")) -> Iterator[str]:
    """Yield the mirrors of an archive that this machine's apt is configured to use.

    `archive` is 'debian' or 'debian-security'. A mirror is recognised by its address ending in that name.
    """
    for address, components in _apt_entries(folder):
        if "main" not in components:
            continue
        listed = [address]
        if address.startswith("mirror+file:"):
            listed = re.findall(
                r"^https?://\S+", read_settings(Path(address.partition(":")[2])), re.MULTILINE
            )
        yield from (url for url in listed if re.fullmatch(rf"https?://.*/{archive}/?", url))


def _apt_entries(folder: Path) -> Iterator[tuple[str, list[str]]]:
    from debian.deb822 import Deb822

    for path in (folder / "sources.list", *sorted(folder.glob("sources.list.d/*.list"))):
        for found in re.finditer(
            r"^deb\s+(?:\[.*?\]\s+)?(\S+)\s+\S+([^#\n]*)", read_settings(path), re.MULTILINE
        ):
            yield found[1], found[2].split()
    for path in sorted(folder.glob("sources.list.d/*.sources")):
        for entry in Deb822.iter_paragraphs(read_settings(path).splitlines()):
            if entry.get("Enabled", "yes") != "no":
                for address in entry.get("URIs", "").split():
                    yield address, entry.get("Components", "").split()
