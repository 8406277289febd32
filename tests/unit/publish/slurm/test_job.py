from pathlib import Path

import pytest

from envbuild.build.data import DataMounts
from envbuild.publish.slurm.job import plan_job
from envbuild.publish.slurm.mpi import Mpi
from envbuild.publish.slurm.resources import Resources

NO_DATA = DataMounts()


def job(stack, entry, mounts=NO_DATA, mpi=None):
    environment = stack.plan(f"environments: {{a: {entry}}}")["a"]
    return plan_job(environment, Resources(2, 6), Path("out/a.sif"), Path("out/a.data"), mounts, mpi)


@pytest.mark.parametrize(
    ("entry", "asked"),
    [
        ("{}", []),
        ("{components: {cuda: 11.1}}", ["--gres=gpu:3"]),
        ("{components: {cuda: 11.1}, host: {gpus: none}}", []),
        ("{host: {gpus: all}}", ["--gres=gpu:3"]),
        ("{host: {gpus: 4}}", ["--gres=gpu:4"]),
        ("{host: {gpus: 'device=2,3'}}", ["--gres=gpu:2"]),
    ],
)
def test_the_environment_decides_the_default_gpus(stack, entry, asked):
    assert job(stack, entry).directives[3:] == asked


def test_only_a_volume_outside_the_project_keeps_this_machines_path(stack, capsys):
    volumes = "['./out:/out', 'cache:/cache', '/srv/sets:/opt/data/own:ro']"
    mounts = DataMounts(dict.fromkeys(("/opt/data/own", "/opt/data/set"), Path()))
    binds = job(stack, f"{{host: {{volumes: {volumes}}}}}", mounts).binds
    assert {one.target: (one.source_word, one.read_only) for one in binds} == {
        "/work": ('"$PWD"', False),
        "/out": ('"$PWD"/out', False),
        "/cache": ('"$here"/volumes/cache', False),
        "/opt/data/own": ("/srv/sets", True),
        "/opt/data/set": ('"$here"/a.data/opt/data/set', True),
    }
    assert capsys.readouterr().err.count("The job mounts") == 1


def test_an_mpi_environment_gets_infiniband_and_a_warning_about_mpirun(stack, capsys):
    entry = "{components: {openmpi: 4.1.2}, command: mpirun -n 2 python a.py}"
    planned = job(stack, entry, mpi=Mpi("/libmpi.so.40", True, None))
    assert planned.devices == ("/dev/infiniband",) and planned.locks_memory
    assert "Leave mpirun out" in capsys.readouterr().err
