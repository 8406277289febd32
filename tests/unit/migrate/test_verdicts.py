"""The check results in a store of 0.1.0 still count, until a check is changed or runs again."""

import os
import shutil

import pytest

from envbuild.check.record import VerdictRecord
from envbuild.check.result import CheckResult, Verdict
from envbuild.migrate.verdicts import migrate_verdicts
from envbuild.workspace import open_workspace
from tests.support import release


@pytest.fixture
def matrix(cli):
    release.copy_project(cli.folder)
    shutil.copytree(release.DATA / "store", os.environ["ENVBUILD_CACHE"], dirs_exist_ok=True)
    return cli.folder / "envbuild.yaml"


def statuses(matrix, later=None):
    with open_workspace(matrix) as workspace:
        environment = workspace.plan.environments["app"]
        image = (workspace.store, environment, workspace.lock["app"], release.IMAGES["app"]["id"])
        if later:
            VerdictRecord(*image).add(later)
        migrate_verdicts(*image)
        return {result.name: result.verdict.status for result in VerdictRecord(*image).results}


def test_its_results_count_also_the_second_time(matrix):
    expected = {"versions": "passed", "libraries": "passed", "imports": "skipped", "greeting": "passed"}
    assert statuses(matrix) == statuses(matrix) == expected


def test_a_later_result_wins(matrix):
    failed = CheckResult("versions", Verdict("failed", "wrong", {}), 1.0, None)
    assert statuses(matrix, failed)["versions"] == "failed"


def test_a_changed_check_has_no_result(matrix):
    (matrix.parent / "imports.py").write_text("import os\n")
    assert statuses(matrix).keys() == {"versions", "libraries", "imports"}
