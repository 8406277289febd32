"""Reading a container's output, and removing the containers of a killed envbuild."""

import io
import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from envbuild.engine.container import container
from tests.integration.conftest import open_engine

IMAGE = "mindspore:cpu"
HOLDER = """
import sys, time
from envbuild.engine.container import container
from envbuild.engine.options import ContainerOptions
from tests.integration.conftest import open_engine

engine = open_engine()
options = ContainerOptions(anonymous_volumes=("/data",), stdin_open=sys.argv[2] == "user")
with container(engine, sys.argv[1], ["sleep", "600"], options) as box:
    engine.api.start(box.name)
    print(box.name, flush=True)
    time.sleep(600)
"""


@contextmanager
def holder(kind):
    """Yield a process that has a running container, and that container's name."""
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", HOLDER, IMAGE, kind]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=variables) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


def exists_after_another_run(engine, name):
    open_engine().close()
    return bool(engine.api.containers(all=True, filters={"name": name}))


def test_the_next_run_removes_a_killed_runs_container_and_not_a_live_runs(cpu, engine):
    with holder("check") as (process, name):
        (volume,) = engine.api.inspect_container(name)["Mounts"]
        assert exists_after_another_run(engine, name)
        process.kill()
        process.wait()
        assert not exists_after_another_run(engine, name)
    assert not engine.api.volumes(filters={"name": volume["Name"]})["Volumes"]


def test_a_users_command_outlives_a_killed_envbuild_and_is_removed_once_it_has_ended(cpu, engine):
    with holder("user") as (_, name):
        pass
    assert exists_after_another_run(engine, name)
    engine.api.kill(name)
    assert not exists_after_another_run(engine, name)


def test_the_engines_own_log_is_bounded_and_all_the_output_is_read(cpu, engine):
    output = io.BytesIO()
    with container(engine, IMAGE, ["sh", "-c", "seq -f %099g 30000; printf end >&2"]) as box:
        assert box.run(None, output) == 0
        assert len(engine.api.logs(box.name)) < 1_500_000
    assert output.getvalue().split() == [*(b"%099d" % number for number in range(1, 30001)), b"end"]


@pytest.mark.heavy
@pytest.mark.parametrize("kind", ["", "embedded"])
def test_metrics_are_read_from_anywhere_in_a_long_output(project, kind):
    project.variables["ENVBUILD_ENGINE"] = kind
    project.matrix("""
        environments:
          a:
            checks:
              - name: long
                run: |
                  report() { echo "envbuild-metrics: {\\"$1\\": 1}"; }
                  report first; seq -f %0999g 12000; report middle
                  seq -f %0999g 20000; seq 30000; report last
    """)
    check = project.json("build", "a")["a"]["checks"]["long"]
    assert check["metrics"] == {"first": 1, "middle": 1, "last": 1}
