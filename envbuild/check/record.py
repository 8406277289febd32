"""The latest verdict of each check on each image, kept in the store so that `push` can read it."""

import json
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from envbuild import atomic
from envbuild.check.options import check_names
from envbuild.check.result import CheckResult, Verdict
from envbuild.hashing import digest
from envbuild.lock.model import Locked
from envbuild.parsing.text import file_named
from envbuild.plan.model import Environment
from envbuild.render.scripts import read_script
from envbuild.sources.model import Group
from envbuild.store.blobs import Store


def check_digests(environment: Environment, locked: Locked | None) -> dict[str, str]:
    """Return a hash of what each check does, by the check's name.

    Verdicts are stored under this hash, so a verdict no longer counts once its check has changed.
    """
    built_in = [
        json.dumps([settings.reports, settings.host_libraries, settings.optional_libraries])
        for settings in (layer.settings for layer in environment.layers)
    ]
    digests = {name: digest(name, *built_in) for name in check_names(environment)}
    for check in environment.checks:
        groups = (Group.check(check.name, name) for name in check.inputs)
        digests[check.name] = digest(
            check.model_dump_json(exclude={"files"}, exclude_defaults=True),
            # Only the file names count: a check never sees their folders, which differ in a bundle.
            *(Path(name).name for name in check.files),
            *(read_script(file_named(name)) for name in check.files),
            *(locked.inputs[group].file.sha256 for group in groups if locked and group in locked.inputs),
        )
    return digests


class VerdictRecord:
    """The stored results of an environment's checks on one image."""

    def __init__(self, store: Store, environment: Environment, locked: Locked, image_id: str) -> None:
        self._folder = store.folder("checked") / image_id.removeprefix("sha256:")
        self._digests = check_digests(environment, locked)

    def add(self, result: CheckResult) -> None:
        atomic.write_text(self._path(result.name), json.dumps(result.as_json()))

    @cached_property
    def results(self) -> tuple[CheckResult, ...]:
        return tuple(self._read())

    @property
    def never_ran(self) -> list[str]:
        """The names of the checks that have no stored result."""
        ran = {result.name for result in self.results}
        return [name for name in self._digests if name not in ran]

    def _path(self, name: str) -> Path:
        return self._folder / f"{self._digests[name]}.json"

    def _read(self) -> Iterator[CheckResult]:
        for name in self._digests:
            try:
                saved = json.loads(self._path(name).read_bytes())
                verdict = Verdict(saved["status"], saved["reason"], dict(saved["metrics"]))
                seconds = float(saved["seconds"])
            except (FileNotFoundError, ValueError, KeyError, TypeError):
                continue
            if verdict.status in ("passed", "failed", "skipped"):
                yield CheckResult(name, verdict, seconds, None)
