"""The user that the command runs as, and the files that give that user a name and a home."""

import getpass
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from envbuild.engine.container import Container
from envbuild.store import tarstream

_ORDINARY_ID = 1000


@dataclass(frozen=True)
class User:
    """A user account in the container. `groups` holds its supplementary group IDs."""

    name: str
    uid: int
    gid: int
    groups: tuple[int, ...] = ()

    @property
    def home(self) -> str:
        return f"/home/{self.name}" if self.uid else "/root"


ROOT = User("root", 0, 0)


def caller() -> User:
    """Return the user who ran envbuild. Under sudo, which Docker often needs, it is the invoking user."""
    if sys.platform == "win32":
        return User(_login_name(), _ORDINARY_ID, _ORDINARY_ID)
    if os.geteuid():
        groups = set(os.getgroups()) - {os.getegid()}
        return User(_login_name(), os.geteuid(), os.getegid(), tuple(sorted(groups)))
    name, uid, gid = (os.environ.get(f"SUDO_{part}", "") for part in ("USER", "UID", "GID"))
    if uid.isdecimal() and gid.isdecimal() and int(uid):
        groups = set(os.getgrouplist(name, int(gid))) - {int(gid)}
        return User(safe_name(name), int(uid), int(gid), tuple(sorted(groups)))
    return ROOT


def _login_name() -> str:
    try:
        return safe_name(getpass.getuser())
    except (KeyError, OSError, ImportError):
        return safe_name("")


def safe_name(name: str) -> str:
    """Return a form of the login name that /etc/passwd accepts.

    Directory services give names such as LAB\\wei and wei@lab, but /etc/passwd allows few characters.
    """
    plain = re.sub(r"[^A-Za-z0-9_.-]", "", name.rpartition("\\")[2].partition("@")[0]).lstrip(".-")[:32]
    return plain if plain not in ("", "root") else "user"


def account_files(user: User, passwd: str, group: str) -> dict[str, str]:
    """Return the image's passwd and group files with the user added, by file name.

    An existing account with the same name or ID is replaced.
    """
    replaced = re.compile(rf"{re.escape(user.name)}:|[^:]*:[^:]*:{user.uid}:")
    accounts = [line for line in passwd.splitlines() if not replaced.match(line)]
    accounts.append(f"{user.name}:*:{user.uid}:{user.gid}::{user.home}:/bin/bash")
    groups = group.splitlines()
    in_use = {field for line in groups for field in line.split(":")[:3]}
    for gid in dict.fromkeys((user.gid, *user.groups)):
        if str(gid) not in in_use:
            name = user.name if gid == user.gid and user.name not in in_use else f"host{gid}"
            groups.append(f"{name}:x:{gid}:")
    return {"passwd": "\n".join([*accounts, ""]), "group": "\n".join([*groups, ""])}


def account(user: User, container: Container) -> Iterator[bytes]:
    """Yield tar members that add the user to a container that has not started."""
    if user.uid:
        for name, text in account_files(user, _read(container, "passwd"), _read(container, "group")).items():
            yield tarstream.data(f"etc/{name}", text.encode())
        yield tarstream.folder(user.home[1:], owner=(user.uid, user.gid))


def _read(container: Container, name: str) -> str:
    return (container.read(f"/etc/{name}") or b"").decode(errors="replace")
