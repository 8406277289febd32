"""A source's needs, read without running it."""

import pytest

from envbuild.sources.pypi.project import read_project


@pytest.mark.parametrize(
    ("files", "requires"),
    [
        ({"setup.py": "setup(install_requires='a\\nb>=1.5.*')"}, ["a", "b>=1.5"]),
        (
            {"setup.py": "R = ['a']\nR.append('b')\nif win: R += ['c']\nsetup(install_requires=R + f())"},
            ["a", "b"],
        ),
        ({"setup.py": "d = dict(name='p', version='1', install_requires=('a',))\nsetup(**d)"}, ["a"]),
        (
            {
                "setup.py": "with open('requirements.txt') as f: r = list(f)\nsetup(install_requires=r)",
                "requirements.txt": "a  # why\n-r requirements/more.txt\n-f https://h.io\n",
                "requirements/more.txt": "b",
                "requirements-dev.txt": "c",
            },
            ["a", "b"],
        ),
        ({"setup.py": "print 'Python 2'", "setup.cfg": "[options]\ninstall_requires =\n a\n b"}, ["a", "b"]),
        (
            {"PKG-INFO": "Name: p", "p.egg-info/requires.txt": "a\n\n[:os_name=='nt']\nb\n\n[Gpu]\nc"},
            ["a", 'b; os_name == "nt"', 'c; extra == "gpu"'],
        ),
        (
            {"pyproject.toml": "[tool.poetry.dependencies]\npython='^3'\na='^0.2.1'\nb='*'"},
            ["a==0.2.*,>=0.2.1", "b"],
        ),
        ({"setup.py": "a = [a, a, a]\nsetup(install_requires=a)"}, []),
    ],
)
def test_needs(files, requires):
    assert list(read_project(files).requires) == requires


def test_a_version_that_is_computed_is_not_guessed():
    assert read_project({"setup.py": "V = '1.0'\nsetup(name='A_b', version=V)"}).version == "1.0"
    project = read_project({"setup.py": "V = '1.0'\nif git: V = sha()\nsetup(name='A_b', version=V)"})
    assert (project.name, project.version) == ("a-b", "")
