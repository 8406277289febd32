from envbuild.net.mirrors import Mirrors
from envbuild.net.settings import Settings, load_settings
from envbuild.sources.conda import locate as conda_locate
from envbuild.sources.debian import locate as debian_locate
from envbuild.sources.pypi import locate as pypi_locate


def test_own_mirrors_come_before_the_preset_and_the_machines(tmp_path, monkeypatch):
    (tmp_path / "config.yaml").write_text("preset: china\nmirrors: {pypi: 'https://mine.example/simple/'}\n")
    (tmp_path / "pip.conf").write_text("[global]\nindex-url = https://machine.example/simple\n")
    monkeypatch.setenv("ENVBUILD_CONFIG", str(tmp_path / "config.yaml"))
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    addresses = pypi_locate.roots(Mirrors(load_settings()), "pypi")
    assert addresses[0] == "https://mine.example/simple"
    assert ".cn/" in addresses[1]
    assert 1 < addresses.index("https://machine.example/simple") < len(addresses) - 1


def test_the_machines_conda_and_apt_settings(tmp_path, monkeypatch):
    (tmp_path / "condarc").write_text("custom_channels: {conda-forge: 'https://conda.example/cloud'}\n")
    monkeypatch.setenv("CONDARC", str(tmp_path / "condarc"))
    assert "https://conda.example/cloud/conda-forge" in conda_locate.roots(Mirrors(Settings()), "conda-forge")
    (tmp_path / "sources.list").write_text(
        "deb [arch=amd64] https://vendor.example/linux/debian bookworm stable\n"
        "# deb https://old.example/debian bookworm main\n"
        "deb https://one.example/debian/ bookworm main contrib\n"
    )
    (tmp_path / "sources.list.d").mkdir()
    (tmp_path / "sources.list.d/a.sources").write_text("URIs: https://two.example/debian\nComponents: main\n")
    found = list(debian_locate.debian_mirrors("debian", tmp_path))
    assert found == ["https://one.example/debian/", "https://two.example/debian"]


def test_an_empty_list_turns_the_snapshot_archive_off():
    def snapshots(settings):
        return [one for one in debian_locate.roots(Mirrors(settings), "debian", "STAMP") if "STAMP" in one]

    assert len(snapshots(Settings())) == 1
    assert snapshots(Settings(mirrors={"debian-snapshot": ()})) == []
