import os

import pytest

from envbuild.errors import InputError
from envbuild.publish.slurm.folder import refuse_to_overwrite, write_data, write_script
from envbuild.publish.slurm.script import Job, render_script

ONE, TWO = (render_script(Job("a", "a.sif", [f"--nodes={count}"])) for count in (1, 2))


def test_a_script_is_replaced_until_it_has_been_edited(tmp_path, capsys):
    script, spare = tmp_path / "job.sbatch", tmp_path / "job.sbatch.new"
    assert write_script(tmp_path, TWO) == write_script(tmp_path, ONE) == [script]
    script.write_bytes(edited := ONE.replace(b"#\n", b"#SBATCH --time=5\n", 1))
    assert write_script(tmp_path, ONE) == []
    assert write_script(tmp_path, TWO) == [spare]
    assert (script.read_bytes(), spare.read_bytes()) == (edited, TWO)
    assert "Carry them over to job.sbatch.new" in capsys.readouterr().err

    refuse_to_overwrite(tmp_path, tmp_path / "a.data")
    spare.write_bytes(TWO + b"echo done\n")
    with pytest.raises(InputError, match="have been edited"):
        refuse_to_overwrite(tmp_path, tmp_path / "a.data")


def test_data_is_copied_with_its_links_and_nothing_stale_is_left(tmp_path):
    source, data = tmp_path / "stored", tmp_path / "job/a.data"
    (source / "inner").mkdir(parents=True)
    (source / "inner/old").touch(0o444)
    (source / "link").symlink_to("/usr")
    assert write_data(data, {"/data/set": source}) == [data]
    assert not (data / "data/set/inner/old").samefile(source / "inner/old")
    assert os.readlink(data / "data/set/link") == "/usr"

    refuse_to_overwrite(data.parent, data)
    (source / "inner/old").rename(source / "inner/new")
    write_data(data, {"/data/set": source})
    assert os.listdir(data / "data/set/inner") == ["new"]
    assert write_data(data, {}) == os.listdir(data.parent) == []


def test_the_users_own_folder_or_file_is_not_replaced(tmp_path):
    (tmp_path / "a.data").mkdir()
    with pytest.raises(InputError, match="not written by envbuild"):
        refuse_to_overwrite(tmp_path, tmp_path / "a.data")
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="not a folder"):
        refuse_to_overwrite(tmp_path / "file", tmp_path / "file/a.data")
