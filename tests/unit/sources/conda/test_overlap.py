from tests.support.indexes import wheel

FILE = "environments: {a: {conda_file: environment.yml}}"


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
