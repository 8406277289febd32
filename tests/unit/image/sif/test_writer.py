import pytest

from envbuild.errors import HostError
from envbuild.image.sif.writer import ApptainerWriter, choose_writer


def unavailable():
    raise HostError("it needs glibc")


def test_where_the_locked_tools_cannot_run_the_hosts_singularity_is_used(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(HostError, match=r"it needs glibc\n.*--format oci"):
        choose_writer(unavailable)
    (tmp_path / "singularity").touch(0o755)
    assert choose_writer(unavailable) == ApptainerWriter(str(tmp_path / "singularity"))
    assert "will not be reproducible" in capsys.readouterr().err
