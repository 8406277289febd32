from pathlib import Path

import mpi_job
import mpi_ucx
import pytest
from report import Failed


def rank(pml: str = "ucx", last: str = "finished on a") -> mpi_job.Rank:
    return mpi_job.Rank([last], [f"[a:1] select: component {pml} selected"])


def test_pieces_of_one_line_go_back_to_their_ranks() -> None:
    output = "[1,1]<stdout>:ring[1,0]<stdout>:all-[1,1]<stdout>:\n[1,0]<stdout>:reduce\nlost a daemon\n"
    streams = mpi_job.split_streams(output)
    assert streams[0, "stdout"] == ["all-reduce"]
    assert streams[1, "stdout"] == ["ring"]


def test_a_hang_gives_each_ranks_last_step(command) -> None:
    command("mpirun", "echo '[1,0]<stdout>:ring'; echo '[1,0]<stderr>:chatter'; exec sleep 60")
    with pytest.raises(Failed, match=r"hung .* after 1 s.* rank 0: ring; rank 1: no output$"):
        mpi_job.run(Path("ring.py"), 2, [], 1)


def test_a_crash_gives_its_cause(command) -> None:
    lines = ("-----", "No components", "[1,0]<stdout>:MPI_Init", "[1,0]<stderr>:PML ucx cannot be selected")
    command("mpirun", "cat <<END\n" + "\n".join(lines) + "\nEND\nexit 1")
    with pytest.raises(Failed, match=r"with 1 \(No components\).* MPI_Init, then PML ucx cannot be selected"):
        mpi_job.run(Path("ring.py"), 1, [], 30)


def test_ranks_on_ucx_pass(capsys: pytest.CaptureFixture[str]) -> None:
    mpi_ucx.judge([rank(), rank(last="finished on b")], 2)
    assert '{"ranks": 2, "hosts": 2, "pml": "ucx"}' in capsys.readouterr().out


@pytest.mark.parametrize(
    ("second", "words"),
    [
        (rank(pml="ob1"), "rank 1 selected the PML ob1"),
        (mpi_job.Rank([], []), "rank 1 selected the PML unknown"),
        (rank(last="MPI_Finalize"), "rank 1 exited before"),
        (rank(), "ran on 1 hosts, not 2"),
    ],
)
def test_a_job_that_exits_0_can_still_fail(second: mpi_job.Rank, words: str) -> None:
    with pytest.raises(Failed, match=words):
        mpi_ucx.judge([rank(), second], 2)
