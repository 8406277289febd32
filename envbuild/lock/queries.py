"""Notice when an address gives another file because of a part that the lock does not record.

A variable's value, or the query of a Python package's address, may be a secret, so not even a hash of it is
locked. Only the server knows whether it is a token or chooses the file. So each new value is tried once, and
the store remembers those that gave the locked file.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from envbuild.base.diagnostics import notice
from envbuild.base.logins import strip_logins
from envbuild.errors import BuildError, InputError
from envbuild.lock.model import Locked
from envbuild.lock.update import LockUpdate
from envbuild.net.http import DownloadFailed, OtherFile
from envbuild.net.urls import VARIABLE
from envbuild.plan.model import Environment
from envbuild.store.artifact import Artifact
from envbuild.store.fetcher import Fetcher

_TOKEN = re.compile("(?i)token|secret|passw|key|sig|auth|credential")


class _Changed(InputError):
    """An address, as it reads now, gives another file than the locked one."""


def with_confirmed_addresses(
    update: LockUpdate, environments: Sequence[Environment], fetcher: Callable[[], Fetcher]
) -> LockUpdate:
    """Return the update, with a failure for each environment whose address now gives another file."""
    failures = dict(update.failures)
    for one in environments:
        if one.key in failures:
            continue
        try:
            _confirm(one, update.lock[one.key], fetcher)
        except _Changed as error:
            failures[one.key] = error
    return replace(update, failures=failures)


def check_addresses(
    environments: Sequence[Environment], lock: Mapping[str, Locked], fetcher: Callable[[], Fetcher]
) -> None:
    """Raise BuildError, as for a lock that is out of date, if an address now gives another file."""
    try:
        for one in environments:
            _confirm(one, lock[one.key], fetcher)
    except _Changed as error:
        raise BuildError(error.cause, error.way_out) from None


def _confirm(environment: Environment, locked: Locked, fetcher: Callable[[], Fetcher]) -> None:
    for file, parts in _unlocked_parts(environment, locked):
        if fetcher().is_confirmed(file):
            continue
        names = sorted({name for part in parts for name in VARIABLE.findall(part)})
        given = f"the present value of {' and '.join(names)}" if names else "its present query"
        upgrade = (
            f"To lock that file, run `envbuild lock --upgrade-package {file.name}`. "
            "To keep the locked one, go back to what was locked, or leave the variables unset."
        )
        try:
            fetcher().confirm(file)
        except DownloadFailed as failed:
            if any(isinstance(error, OtherFile) for error in failed.failures.values()):
                cause = f"with {given}, the address of {file.name} gives another file than the locked one"
                raise _Changed(cause, upgrade) from None
            # An expired or new token must not stop a build from a full store.
            may_choose = not all(map(_TOKEN.search, parts))
            if may_choose and (failed.absent or fetcher().has_confirmed_others(file)):
                cause = f"{given} may choose another {file.name} than the locked one: {failed.cause}"
                raise _Changed(cause, "Go back to what was locked, or let envbuild reach it.") from None
            notice(
                "address-unconfirmed",
                f"{file.name}: its address cannot be tried with {given}, so the locked file is used",
                environment=environment.key,
            )


def _unlocked_parts(environment: Environment, locked: Locked) -> Iterator[tuple[Artifact, list[str]]]:
    """Yield each file whose address has such parts, with them. A hash in the matrix settles which it is."""
    data = {one.request.spec: one.url for one in environment.data.values() if one.url}
    written = {**environment.repositories.addresses, **data}
    stated = {one.sha256 for one in locked.data_requests.values()}
    stated |= {one.sha256 for one in locked.input_requests.values()}
    by_address = {file.direct_url: file for _, file in locked.entries() if not file.commit}
    for file in by_address.values():
        if not file.direct_url or file.sha256 in stated:
            continue
        address = written.get(file.direct_url, file.direct_url)
        # A variable that is not set chooses nothing, and a full store needs no credentials.
        if not all(map(os.environ.get, VARIABLE.findall(address))):
            continue
        path, _, query = strip_logins(address).partition("#")[0].partition("?")
        parts = [found[0] for found in VARIABLE.finditer(path)]
        parts += [part for part in query.split("&") if VARIABLE.search(part) or (part and file.url)]
        if parts:
            yield file, parts
