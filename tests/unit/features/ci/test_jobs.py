import json
from itertools import product

from hypothesis import given, settings
from hypothesis import strategies as st

from envbuild.base import paths
from envbuild.base.platforms import PLATFORMS
from envbuild.features.ci.jobs import Job, for_github
from envbuild.workspace import open_workspace


@settings(max_examples=30)
@given(st.lists(st.integers(0, 200), min_size=8, max_size=8))
def test_every_environment_is_in_one_of_at_most_256_jobs_that_suits_it(counts):
    kinds = list(product((False, True), (False, True), PLATFORMS))
    jobs = [
        Job(f"{gpu}-{publish}-{number}", gpu, int(gpu), publish, "key", platform)
        for (gpu, publish, platform), count in zip(kinds, counts, strict=True)
        for number in range(count)
    ]
    entries = for_github(jobs)["include"]
    assert len(entries) == len(jobs) if len(jobs) <= 256 else 128 <= len(entries) <= 256
    listed = [
        (name, one["gpu"], one["publish"], one["platform"])
        for one in entries
        for name in one["environment"].split()
    ]
    assert sorted(listed) == sorted((job.environment, job.gpu, job.publish, job.platform) for job in jobs)
    assert len({one["name"] for one in entries}) == len(entries)


def test_the_shipped_workflows_together_save_less_cache_than_github_keeps(cli):
    total = 0
    for matrix in paths.MATRICES.glob("*.yaml"):
        with open_workspace(matrix) as workspace:
            planned = workspace.plan.every_platform(())
            lock = {(one.name, str(one.platform)): workspace.lock[one.key] for one in planned}
        entries = json.loads(cli("ci", "matrix", "-m", matrix).stdout)["include"]
        saved = [lock[one["environment"], one["platform"]] for one in entries if one["save_cache"]]
        assert saved
        total += sum(file.size or 0 for locked in saved for file in set(locked.files()))
    assert total < 10**10
