import pytest
from hypothesis import given
from packaging.specifiers import SpecifierSet

from envbuild.features.revive.guess.instructions.model import Kind
from envbuild.features.revive.guess.instructions.readme import read_readme
from envbuild.sources.pypi.spec import parse_pip
from tests.support.properties import joined

TITLES = {"torch": "torch", "pytorch": "torch", "tensorflow": "tensorflow"}


def said(text):
    return [f"{one.kind.name} {one.value}" for one in read_readme(text, "README.md", TITLES)]


@pytest.mark.parametrize(
    ("text", "statements"),
    [
        ("    $ pip3 install -U a==1 'b>=2' c>=3  # a remark", ["PIP a==1", "PIP b>=2", "PIP c>=3"]),
        ("Run `python -m pip install a` first.", ["PIP a"]),
        ("pip install a \\\n  b -r more.txt", ["PIP a", "PIP b", "FILE more.txt"]),
        ("conda create -n x python=3.8.5 -y; conda activate x", ["PYTHON ==3.8.*"]),
        ("conda install pytorch=1.4 -c pytorch", ["CONDA pytorch=1.4"]),
        ("sudo apt-get update && sudo apt-get install -y libx1=2 > /dev/null", ["APT libx1"]),
        ("pip install a -f https://data.pyg.org/whl", ["PIP a", "UNREAD the index https://data.pyg.org/whl"]),
        ("pip install the packages that you need", []),
        ("* PyTorch 0.4 or 0.5", ["VERSION torch>=0.4,<0.6"]),
        ("- [TensorFlow](https://example.org/2.0) (>= 1.12)", ["VERSION tensorflow>=1.12"]),
        ("| **PyTorch** | 1.7.1 |", ["VERSION torch==1.7.1"]),
        ("It was tested with Python 2.7 and 3.6.", ["PYTHON ==2.7.*||==3.6.*"]),
        ("This requires Python 3.6+ and torch 1.4.", ["VERSION torch==1.4.*", "PYTHON >=3.6"]),
        ("* python 2.\\* or python 3.\\*", ["PYTHON ==2.*||==3.*"]),
        ("* Python 2.7 or 3.5+", ["PYTHON ==2.7.*||>=3.5"]),
        ("For TensorFlow 2.0 support, use the other branch.", []),
        ("It does not work with PyTorch 1.5.", []),
        ("The paper came out in the same week as the release of TensorFlow 1.0, by chance.", []),
        ("python3 train.py --gpus 2", []),
    ],
)
def test_commands_and_stated_versions(text, statements):
    assert said(text) == statements


@given(
    joined(
        [
            "pip install ",
            "python",
            "torch",
            " ",
            "3",
            ".",
            "1",
            ">=",
            "<",
            "=",
            "~",
            "+",
            " or ",
            "-",
            "`",
            "'",
        ],
        12,
    )
)
def test_whatever_is_read_is_a_valid_requirement(text):
    for one in read_readme(f"- {text}", "README.md", TITLES):
        if one.kind is Kind.PYTHON:
            assert all(map(SpecifierSet, one.value.split("||")))
        elif one.kind in (Kind.PIP, Kind.VERSION):
            assert parse_pip(one.value).name
