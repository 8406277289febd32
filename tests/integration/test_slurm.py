"""Exported jobs on a real Slurm with two nodes, and a real Apptainer."""

import re
import shutil

import pytest

from envbuild.base import paths
from tests.conftest import Cli
from tests.integration.conftest import project_in
from tests.support import slurm
from tests.support.server import Server

pytestmark = pytest.mark.heavy

PLAIN = """
    environments:
      a:
        entrypoint: [bash, -ec]
        command: ['echo "rank $SLURM_PROCID of $SLURM_NTASKS in $PWD: $(cat /opt/data/set/*)"']
        workdir: /work/sub
        data: {set: {url: "URL/rows.txt"}}
        host: {volumes: ["./results:/work/sub/out", "cache:/cache"]}
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, engine):
    if engine.kind != "docker":
        pytest.skip("the nodes need a network of their own, and more than one user")
    with slurm.running(tmp_path_factory.mktemp("shared")) as running:
        yield running


@pytest.fixture(scope="module")
def plain(cluster, tmp_path_factory, engine):
    """The script of an environment with no MPI, which was exported elsewhere, and a folder to submit from."""
    with project_in(tmp_path_factory.mktemp("plain"), engine) as project, Server() as server:
        server.files["/rows.txt"] = b"rows"
        project.matrix(PLAIN.replace("URL", server.url))
        project("build", "--no-test")
        project("export", "--format", "slurm", "--nodes", "2", "--tasks", "4", "-o", "job")
    moved = shutil.move(project.folder / "job", cluster.shared / 'a job, "moved": it\'s $here')
    folder = cluster.shared / 'my "work", it\'s: $PWD'
    (folder / "sub").mkdir(parents=True)
    return moved / "job.sbatch", folder


def export_mpi_job(user, cluster, name):
    folder = cluster.shared / name
    user("build", name, "--no-test")
    user("export", name, "--format", "slurm", "--nodes", "2", "--tasks", "4", "-o", folder)
    for program in ("mpi_ring.py", "report.py"):
        shutil.copy(paths.MATRICES / "checks" / program, folder)
    return folder


def test_cpu_ucx_all_reduces_across_both_nodes_over_ucx(cluster, tmp_path):
    folder = export_mpi_job(Cli(tmp_path), cluster, "cpu-ucx")
    said = cluster.sbatch("job.sbatch", "python", "mpi_ring.py", cwd=folder, OMPI_MCA_pml_base_verbose="10")
    assert sorted(re.findall(r"finished on (\w+)", said)) == ["node1", "node1", "node2", "node2"]
    # Each rank starts MPI twice: first in the script's test that they form one job of four.
    assert re.findall(r"select: component (\w+) selected", said) == ["ucx"] * 8
    assert "ERROR" not in said


def test_mpich_forms_one_job_and_tasks_that_would_each_run_alone_are_stopped(cluster, project):
    project.matrix("environments: {mpich: {apt: [libmpich12, python3]}}")
    folder = export_mpi_job(project, cluster, "mpich")
    assert cluster.sbatch("job.sbatch", "echo", "started", cwd=folder).count("started") == 4
    # With this plugin, that MPICH finds no other rank and reports no error.
    script = folder / "job.sbatch"
    script.write_text(script.read_text().replace("--mpi=pmi2", "--mpi=pmix"))
    said = cluster.sbatch("job.sbatch", "echo", "started", cwd=folder, fails=True)
    assert "did not form one MPI job" in said and "started" not in said


def test_a_moved_job_runs_its_command_with_its_data_and_needs_no_pmix(cluster, plain):
    script, folder = plain
    said = cluster.sbatch("--export=PATH,SLURM_MPI_TYPE", script, cwd=folder, SLURM_MPI_TYPE="missing")
    assert sorted(re.findall("rank .*", said)) == [
        f"rank {rank} of 4 in /work/sub: rows" for rank in range(4)
    ]


def test_arguments_replace_the_command_and_the_host_does_not_leak_in(cluster, plain):
    script, folder = plain
    cluster.run("touch", f"/home/{slurm.USER}/private")
    command = """
        test ! -e ~/private; touch ~/mine /cache/kept
        if touch /opt/data/set/new; then exit 9; fi
        env >out/$SLURM_PROCID
    """
    host = {"PYTHONPATH": "/leak", "LD_LIBRARY_PATH": "/leak", "APPTAINERENV_GIVEN": "1", "NCCL_A": "`a` 'b'"}
    cluster.sbatch("--gres=gpu:2", script, command, cwd=folder, **host)
    seen = (folder / "results/3").read_text()
    assert {"GIVEN=1", "NCCL_A=`a` 'b'", "CUDA_VISIBLE_DEVICES=0,1", "SLURM_LOCALID=1"} <= {
        *seen.splitlines()
    }
    assert "/leak" not in seen and (script.parent / "volumes/cache/kept").exists()
    assert sorted(path.name for path in folder.iterdir()) == ["results", "sub"]


def test_one_failing_rank_ends_the_job(cluster, plain):
    script, folder = plain
    command = '[ "$SLURM_PROCID" != 3 ] || exit 7; exec sleep 9999'
    assert "task 3: Exited with exit code 7" in cluster.sbatch(script, command, cwd=folder, fails=True)


def test_slurm_accepts_the_requests_for_gpus_and_uneven_tasks(cluster, project):
    project.matrix("environments: {a: }")
    project("build", "--no-test")
    options = ("--nodes", "2", "--tasks", "3", "--gpus", "2")
    project("export", "--format", "slurm", *options, "-o", cluster.shared / "uneven")
    said = cluster.sbatch(
        "--gres=gpu:1",
        "uneven/job.sbatch",
        "sh",
        "-c",
        'echo "$(nvidia-smi): $CUDA_VISIBLE_DEVICES. $SLURM_CPUS_PER_TASK CPUs"',
    )
    assert said.count("a stand-in for the driver: 0. 2 CPUs") == 3


def test_a_model_goes_through_a_bundle_into_a_job_that_computes_an_embedding(
    cluster, project, tmp_path_factory
):
    project.matrix(
        """
        environments:
          embed:
            components: {python: 3.11, pytorch: 2.8}
            data:
              minilm:
                huggingface: sentence-transformers/all-MiniLM-L6-v2
                include: ["*.json", "*.txt", model.safetensors]
            command: python embed.py
        """
    )
    project.write(
        """
        from sentence_transformers import SentenceTransformer
        model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
        cat, kitten, tax = model.encode(["A cat sits.", "A kitten is sitting.", "Taxes are due."])
        print(f"embedded: {len(cat)} {cat @ kitten:.2f} {cat @ tax:.2f}")
        """,
        "embed.py",
    )
    project("add", "--pip", "sentence-transformers")
    folder = shutil.copytree(project.folder, cluster.shared / "paper")
    project("bundle", "-o", "paper.bundle")
    offline = Cli(folder, ENVBUILD_CACHE=tmp_path_factory.mktemp("empty"))
    offline("build", "--bundle", project.folder / "paper.bundle", "--offline", "--no-test")
    offline("export", "--format", "slurm", "--nodes", "2", "--offline", "-o", "job")
    assert re.findall("embedded: (.*)", cluster.sbatch("job/job.sbatch", cwd=folder)) == ["384 0.78 0.03"] * 2
