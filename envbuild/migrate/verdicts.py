"""Give the check results that 0.1.0 stored the names under which they are looked up today."""

import json
from contextlib import suppress
from pathlib import Path

from envbuild.base.hashing import digest
from envbuild.base.parsing.text import file_named
from envbuild.check import imports
from envbuild.check.digests import check_digests
from envbuild.check.record import VerdictRecord
from envbuild.check.result import CheckResult, Verdict
from envbuild.lock.model import Locked
from envbuild.plan.model import Environment
from envbuild.render.scripts import read_script
from envbuild.sources.model import Group
from envbuild.store.blobs import Store
from envbuild.store.layout import CHECKED


def migrate_verdicts(store: Store, environment: Environment, locked: Locked, image_id: str) -> None:
    """Rename the results that 0.1.0 stored for an image. A later result of the same check replaces one."""
    folder = store.folder(CHECKED) / image_id.removeprefix("sha256:")
    old_digests = _old_digests(environment, locked)
    after = {check.name: check.after for check in environment.checks}
    renamed: set[str] = set()
    for name, current in check_digests(environment, locked).items():
        if name not in old_digests:
            continue
        old, new = folder / f"{old_digests[name]}.json", folder / f"{current}.json"
        with suppress(FileNotFoundError):
            if new.exists():
                old.unlink()
            # 0.1.0 did not bind a verdict to the checks before it, so it counts only together with theirs.
            elif renamed.issuperset(after.get(name, ())):
                old.rename(new)
                renamed.add(name)
    if renamed and imports.NAME not in old_digests:
        record = VerdictRecord(store, environment, locked, image_id)
        if imports.NAME in record.never_ran:
            verdict = Verdict("skipped", "envbuild 0.1.0, which checked this image, did not have it", {})
            record.add(CheckResult(imports.NAME, verdict, 0.0, None))


def _old_digests(environment: Environment, locked: Locked) -> dict[str, str]:
    libraries = [
        json.dumps([one.reports, one.host_libraries, one.optional_libraries])
        for one in (layer.settings for layer in environment.layers)
    ]
    digests = {name: digest(name, *libraries) for name in ("versions", "libraries")}
    # 0.1.0 mounted no data, so none of its checks has seen any.
    if environment.mounted_data:
        return digests
    for check in environment.checks:
        digests[check.name] = digest(
            check.model_dump_json(exclude={"files"}, exclude_defaults=True),
            *(Path(name).name for name in check.files),
            *(read_script(file_named(name)) for name in check.files),
            *(locked.inputs[Group.check(check.name, name)].file.sha256 for name in check.inputs),
        )
    return digests
