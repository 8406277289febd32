"""The commands that the READMEs show, run in order by a shell in an empty folder."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the commands are for a POSIX shell")

ROOT = Path(__file__).parents[2]
# Files that the READMEs take their reader to have.
GIVEN = {
    "train.py": "import pathlib; pathlib.Path('model.ckpt').write_text('trained')",
    "train.log": "ImportError: libcudnn.so.7: cannot open shared object file",
}
GIGABYTES = re.compile(r"envbuild (?!doctor|show|list).*(gpu-|lite|-latest|pytorch)")


@dataclass(frozen=True)
class Step:
    kind: str
    """'matrix' for a whole matrix, else the command's first word."""
    text: str


def steps_of(readme):
    steps = []
    for language, block in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", (ROOT / readme).read_text("utf-8")):
        if language == "yaml" and "environments:" in block:
            steps.append(Step("matrix", block))
        elif language == "sh":
            lines = (re.sub(r"(^|\s+)#.*", "", line) for line in block.replace("\\\n", " ").splitlines())
            steps += [Step(line.split()[0], line) for line in lines if line.strip()]
    return steps


def follow(steps, project):
    # `init` names the images after the folder, and the fixture removes those of its own name.
    folder = project.folder / project.name
    folder.mkdir()
    for name, text in GIVEN.items():
        (folder / name).write_text(text)
    variables = project.variables | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    assert sum(step.kind == "envbuild" for step in steps) >= 3
    for step in steps:
        assert step.kind in ("matrix", "envbuild", "make", "pip"), f"nothing tests `{step.text}`"
        assert "envbuild clean" not in step.text, "it would empty the store of whoever runs the tests"
        if step.kind == "matrix":
            own = re.sub(r"(?m)^name:.*", f"name: {project.name}", step.text)
            (folder / "envbuild.yaml").write_text(own, encoding="utf-8")
        elif step.kind != "pip":
            # `make test` is what runs this, so make only shows that it knows how.
            command = f"{step.text} --dry-run" if step.kind == "make" else step.text
            where = ROOT if step.kind == "make" else folder
            done = subprocess.run(
                command, shell=True, cwd=where, env=variables, input="", capture_output=True, text=True
            )
            assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"


def test_the_readme_up_to_its_big_images(project):
    follow([step for step in steps_of("README.md") if not GIGABYTES.match(step.text)], project)


def test_the_chinese_quick_start_but_for_its_builds(project):
    follow([one for one in steps_of("README.zh-CN.md") if not one.text.startswith("envbuild build")], project)


@pytest.mark.heavy
@pytest.mark.parametrize("readme", ["README.md", "README.zh-CN.md"])
def test_every_command(readme, project):
    follow(steps_of(readme), project)
