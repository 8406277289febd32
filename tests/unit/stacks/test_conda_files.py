"""environment.yml as people write it, locked against loopback channels."""

import pytest

from envbuild.errors import MatrixError
from tests.support.indexes import Channel, wheel

FILE = "environments: {a: {conda_file: environment.yml}}"


def test_an_exported_environment(stack):
    stack.conda.add("hdf5", "1.10", build="nompi_1")
    stack.conda.add("hdf5", "1.10", build="mpi_2")
    stack.pypi.add(wheel("tqdm", "4"), "2019-01-01")
    stack.pypi.add(wheel("six", "1"), "2019-01-01")
    stack.write("more.txt", "six")
    stack.write(
        "environment.yml",
        """
        name: paper
        channels: [conda-forge, nodefaults]
        dependencies:
          - python=3.8.5=h7579374_1
          - hdf5=1.10=nompi_1
          - pywin32  # [win]
          - pip
          - pip:
              - tqdm==4
              - -r file:more.txt
        variables: {DATA: /data}
        prefix: /home/someone/anaconda3/envs/paper
        """,
    )
    environment = stack.plan(FILE)["a"]
    assert environment.components == {"python": "3.8.5"} and environment.variables["DATA"] == "/data"
    assert stack.versions() == {"tqdm": "4", "six": "1"}
    assert stack.lock().section("conda").installed()["hdf5"].filename == "hdf5-1.10-nompi_1.tar.bz2"


def test_the_matrix_outranks_the_file_and_the_file_chooses_components(stack):
    stack.write("environment.yml", "dependencies: [python=3.7, cudatoolkit=10.2, numpy=1.1]")
    plan = stack.plan(
        """
        environments:
          py{python}: {conda_file: environment.yml, conda: numpy, components: {python: [3.8, 3.9]}}
        """
    )
    assert plan["py39"].components == {"python": "3.9", "cuda": "10.2"}
    assert plan["py39"].layers[-1].settings.conda == ("numpy",)


def test_what_both_name_is_installed_once_at_pips_version(stack):
    for version in ("1.7", "1.8"):
        stack.conda.add("pytorch", version, "python", distribution="torch")
        stack.conda.add("numpy", version, "python")
    stack.pypi.add(wheel("app", "1", "torch"), "2019-01-01")
    stack.write("environment.yml", "dependencies: [pytorch, numpy, pip: [torch==1.7, numpy<1.8, app]]")
    assert stack.versions(FILE) == {"app": "1"}
    assert stack.versions(section="conda").items() >= {"pytorch": "1.7", "numpy": "1.7"}.items()
    stack.write("environment.yml", "dependencies: [numpy=1.8, pip: [numpy==1.7]]")
    stack.pypi.add(wheel("numpy", "1.7"), "2019-01-01")
    assert stack.versions() == {"numpy": "1.7"} and "numpy" not in stack.versions(section="conda")
    stack.pypi.add(wheel("strict", "1", "numpy<1.8"), "2019-01-01")
    stack.write("environment.yml", "dependencies: [numpy=1.8, pip: [strict]]")
    assert "numpy 1.8 comes from conda" in stack.refusal()


def test_conda_is_asked_again_only_for_a_pip_package_that_concerns_it(stack, capsys):
    stack.conda.add("numpy", "1.8", "python")
    for name in ("app", "numpy"):
        stack.pypi.add(wheel(name, "1.7"), "2019-01-01")
    for pip, is_asked, from_conda in (
        ("app", True, True),
        ("app==1.7", False, True),
        ("app==1.7, numpy==1.7", True, False),
        ("app==1.7", True, True),
    ):
        stack.write("environment.yml", f"dependencies: [numpy, pip: [{pip}]]")
        assert ("numpy" in stack.versions(FILE, "conda")) == from_conda
        assert ("resolving conda" in capsys.readouterr().err) == is_asked


def test_builds_of_the_defaults_channel_give_way_and_pins_can_be_loosened(stack, capsys):
    stack.conda.add("zlib", "1.2", build="forge_0")
    stack.write("environment.yml", "channels: [defaults]\ndependencies: [zlib=1.2=h7b6447c_3]")
    assert stack.versions(FILE, "conda") == {"zlib": "1.2"}
    assert "in place of the channel defaults" in capsys.readouterr().err
    stack.write(
        "environment.yml", "channels: [conda-forge]\ndependencies:\n- zlib=1.2=h7b6447c_3\n- mkl_fft=1"
    )
    said = stack.refusal()
    assert "environment.yml:3" in said and "conda_pins" in said and "skip: [mkl_fft]" in said
    loosened = "environments: {a: {conda_file: environment.yml, conda_pins: versions, skip: 'mkl*'}}"
    assert stack.versions(loosened, "conda") == {"zlib": "1.2"}


def test_a_private_channel_with_a_login_and_a_tie(stack, private):
    corp = Channel(private, "/corp")
    corp.add("acme", "1", "zlib")
    stack.conda.add("acme", "99")
    stack.conda.add("zlib", "1")
    stack.write("environment.yml", "channels: [conda-forge, corp]\ndependencies: [corp::acme]")
    files = (
        stack.lock(f"channels: {{corp: '{private.with_login}/corp'}}\n{FILE}").section("conda").installed()
    )
    assert {name: file.repository for name, file in files.items()} == {"acme": "corp", "zlib": "conda-forge"}
    assert "s3cr" not in stack.lock_text() and "127.0.0.1" not in stack.lock_text()
    assert "acme" in stack.fetch_afresh()
    stack.write("environment.yml", f"channels: ['{private.with_login}/corp']\ndependencies: [acme]")
    assert stack.versions(FILE, "conda")["acme"] == "1" and "127.0.0.1" not in stack.lock_text()


def test_as_of_dates_conda_only_when_asked(stack, server):
    stack.conda.add("hdf5", "1", year=2019)
    stack.conda.add("hdf5", "2", year=2022)
    own = Channel(server, "/own")
    own.add("tool", "1", year=None)
    matrix = f"channels: {{own: '{own.url}'}}\nas_of: %s\nenvironments: {{a: {{conda: [%s]}}}}"
    assert stack.versions(matrix % ("2020-01-01", "hdf5"), "conda") == {"hdf5": "2"}
    assert stack.versions(matrix % ("{conda: 2020-01-01}", "hdf5"), "conda") == {"hdf5": "1"}
    assert "It came on 2022" in stack.refusal(matrix % ("{conda: 2020-01-01}", "hdf5>1"))
    assert stack.versions(matrix % ("{conda: 2020-01-01}", "hdf5=2"), "conda") == {"hdf5": "2"}
    assert "'own' gives no date" in stack.refusal(matrix % ("{conda: 2020-01-01}", "tool"))
    assert stack.versions(matrix % ("{conda: 2020-01-01}", "tool=1"), "conda") == {"tool": "1"}


def test_the_lists_that_conda_prints(stack):
    stack.write("export.txt", "# platform: linux-64\nzlib=1.2=0\ntqdm=4.1=pypi_0\n")
    stack.write(
        "explicit.txt", "@EXPLICIT\nhttps://example.com/conda-forge/linux-64/xz-tools-5.2-h1_0.tar.bz2#ab12"
    )
    layers = stack.plan("environments: {a: {conda_file: [export.txt, explicit.txt]}}")["a"].layers
    assert layers[-2].settings.conda == ("zlib=1.2=0", "conda-forge::xz-tools=5.2=h1_0")
    assert layers[-1].settings.pip == ("tqdm==4.1",)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("name: x\ndependancies: [a]", "no 'dependencies'"),
        ("dependencies: [a]\nchanels: [b]", "Did you mean 'channels'?"),
        ("dependencies:\n- numpy: 1.19", "no colon"),
        ("dependencies:\n- git+https://h.io/a.git", "under 'pip:'"),
        ("dependencies:\n- pip: [numpy=1]", "numpy==1"),
    ],
)
def test_a_slip_is_refused_at_its_line(stack, text, words):
    stack.write("environment.yml", text)
    with pytest.raises(MatrixError, match=r"environment\.yml:2") as refused:
        stack.plan(FILE)
    assert words in str(refused.value)
