"""OpenMPI over UCX, on one node and on two."""

import json
import shutil
import signal
import time

import pytest

from envbuild.base import paths
from envbuild.net.mirrors import Mirrors
from envbuild.net.settings import load_settings
from envbuild.sources.debian.locate import MAIN_ARCHIVE, roots
from tests.integration.conftest import open_engine, project_in, shell
from tests.support.components import with_input

# `held` is the shipped two-node check, but its ranks wait to start until the test has had its turn.
MATRIX = """
    environments:
      mpi:
        components: {python: 3.7.5, gmp: 6.1.2, ucx: 1.9.0, openmpi: VERSION}
        checks:
          - name: held
            nodes: 2
            files: [gate.sh, checks/report.py, checks/mpi_job.py, checks/mpi_ring.py, checks/mpi_ucx.py]
            run: >-
              OMPI_MCA_orte_fork_agent=/envbuild/checks/gate.sh
              python /envbuild/checks/mpi_ucx.py --hosts $ENVBUILD_NODES --seconds 12
"""
GATE = """
    #!/bin/sh
    touch /tmp/waiting
    until [ -e /tmp/go ]; do sleep 0.1; done
    exec "$@"
"""
SHIPPED_CHECKS = ("--check", "mpi-ucx", "--check", "mpi-two-nodes")


@pytest.fixture(scope="module")
def mpi(tmp_path_factory, engine):
    if engine.single_user:
        pytest.skip("this engine cannot make a cluster")
    with project_in(tmp_path_factory.mktemp("mpi"), engine) as project:
        shutil.copytree(paths.MATRICES / "checks", project.folder / "checks")
        project.write(GATE, "gate.sh")
        project.matrix(MATRIX.replace("VERSION", "4.1.2"))
        project("build", "mpi", "--no-test")
        yield project


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.1)
    return answer


def nodes_of(project, engine, **options):
    """This project's containers, by host name."""
    found = engine.api.containers(filters={"ancestor": f"{project.name}:mpi"}, **options)
    details = [engine.api.inspect_container(one["Id"]) for one in found]
    return {one["Config"]["Hostname"]: one for one in details}


def succeeds_in(engine, node, *command):
    job = engine.api.exec_create(node["Id"], command)
    engine.api.exec_start(job)
    return engine.api.exec_inspect(job)["ExitCode"] == 0


def held_nodes(project, engine):
    """Both nodes, once mpirun has reached them and their ranks are at the gate."""
    nodes = eventually(lambda: len(found := nodes_of(project, engine)) == 2 and found)
    for node in nodes.values():
        eventually(lambda node=node: succeeds_in(engine, node, "test", "-e", "/tmp/waiting"))
    return nodes


def test_ucx_carries_a_job_on_one_node_and_on_two(mpi):
    checks = mpi.json("test", "mpi", *SHIPPED_CHECKS)["mpi"]["checks"]
    assert checks["mpi-ucx"]["metrics"] == {"ranks": 3, "hosts": 1, "pml": "ucx"}
    assert checks["mpi-two-nodes"]["metrics"] == {"ranks": 4, "hosts": 2, "pml": "ucx"}


def test_root_gets_ucx_from_a_plain_docker_run_and_the_image_has_no_key(mpi):
    program = (
        "import ctypes as c; m = c.CDLL('libmpi.so.40', c.RTLD_GLOBAL); m.MPI_Init(0, 0); m.MPI_Finalize()"
    )
    output = shell(
        f"{mpi.name}:mpi",
        f"""
        mpirun -n 2 --oversubscribe --mca pml ucx --mca pml_base_verbose 10 python -c "{program}" 2>&1
        test -z "$(find /etc /root /home -name 'ssh_host_*' -o -name 'id_*' -o -name 'authorized_keys')"
        """,
    )
    assert output.count("component ucx selected") == 2


def test_large_messages_do_not_need_to_read_another_ranks_memory(mpi):
    script = "ompi_info --param btl vader --level 9 --parsable | grep single_copy_mechanism:value"
    assert shell(f"{mpi.name}:mpi", script).endswith(":none\n")


@pytest.mark.heavy
def test_a_node_that_is_cut_off_fails_the_check_with_each_ranks_last_output(mpi, engine):
    with mpi.start("test", "mpi", "--check", "held", "--json") as process:
        nodes = held_nodes(mpi, engine)
        (network,) = nodes["node2"]["NetworkSettings"]["Networks"]
        assert engine.api.inspect_network(network)["Internal"]
        engine.api.disconnect_container_from_network(nodes["node2"]["Id"], network)
        for node in nodes.values():
            assert succeeds_in(engine, node, "touch", "/tmp/go")
        output, _ = process.communicate()
    (check,) = json.loads(output)[0]["checks"]
    assert (process.returncode, check["status"]) == (1, "failed")
    assert check["reason"].startswith("the job hung and was stopped after 12 s")
    assert check["reason"].endswith(
        "rank 0: MPI_Init on node1; rank 1: no output; rank 2: MPI_Init on node1; rank 3: no output"
    )
    assert not nodes_of(mpi, engine, all=True)
    assert not engine.api.networks(names=[network])
    (keys,) = [mount["Name"] for mount in nodes["node1"]["Mounts"]]
    assert not engine.api.volumes(filters={"name": keys})["Volumes"]


def test_the_nodes_stop_by_themselves_and_the_next_run_removes_what_a_killed_envbuild_left(mpi, engine):
    with mpi.start("test", "mpi", "--check", "held") as process:
        try:
            nodes = held_nodes(mpi, engine)
            # Until it is killed, its lease keeps other tests' runs from removing the nodes.
            process.send_signal(signal.SIGSTOP)
            for node in nodes.values():
                assert succeeds_in(engine, node, "touch", "/tmp/go")
            for node in nodes.values():
                assert engine.api.wait(node["Id"], timeout=60)["StatusCode"] == 0
        finally:
            process.kill()
    open_engine().close()
    assert not nodes_of(mpi, engine, all=True)
    assert not engine.api.networks(names=list(nodes["node1"]["NetworkSettings"]["Networks"]))
    assert not engine.api.volumes(filters={"name": nodes["node1"]["Mounts"][0]["Name"]})["Volumes"]


@pytest.mark.heavy
def test_the_source_recipe_gives_ucx_and_leaves_no_compiler(project):
    """With Debian's archive of OpenMPI 4.1.4, since a Debian mirror is within reach wherever tests run."""
    url = roots(Mirrors(load_settings()), MAIN_ARCHIVE)[0] + "/pool/main/o/openmpi/openmpi_4.1.4.orig.tar.xz"
    sha256 = "ddaee7dbdb01eb4fab1fda5b5e03e8bbff026711806c095c1f39bb410f99f263"
    with_input(project.folder, "openmpi", "openmpi-4.0.3.tar.gz", url, sha256)
    component = project.folder / "components/openmpi.yaml"
    component.write_text(component.read_text().replace("when: 4.0.3", "when: 4.1.4").replace("4.1..", "5"))
    project.write(GATE, "gate.sh")
    project.matrix(MATRIX.replace("VERSION", "4.1.4"))
    project("build", "mpi", "--no-test")

    built_in = ("--check", "versions", "--check", "libraries")
    checks = project.json("test", "mpi", *built_in, *SHIPPED_CHECKS)["mpi"]["checks"]
    assert {check["status"] for check in checks.values()} == {"passed"}
    assert checks["versions"]["metrics"]["openmpi"] == "4.1.4"
    found = shell(f"{project.name}:mpi", "command -v mpirun gcc g++ cc make || true")
    assert found.split() == ["/usr/local/bin/mpirun"]
