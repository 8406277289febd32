import json
import subprocess

import pytest

from envbuild.image.flat import FlatImage
from envbuild.image.sif import metadata
from envbuild.image.stack import Stack
from envbuild.platforms import LINUX_AMD64

ODD = 'it\'s "$HOME" `id`\n\\'


def script(path, **settings):
    image = FlatImage(Stack(), json.dumps({"config": settings}).encode(), LINUX_AMD64)
    return (
        Stack().with_layer("a", metadata.added_files(image)).files[f".singularity.d/{path}"].source.decode()
    )


@pytest.mark.parametrize(
    ("settings", "arguments", "said"),
    [
        ({"Cmd": ["printf", "%s", ODD]}, [], ODD),
        ({"Cmd": ["false"]}, ["printf", "%s", ODD], ODD),
        ({"Entrypoint": ["printf", "<%s>"], "Cmd": ["a b", ""]}, [], "<a b><>"),
        ({"Entrypoint": ["printf", "<%s>"], "Cmd": ["a"]}, ["*"], "<*>"),
        ({"Entrypoint": ["printf", "alone"], "Cmd": None}, [], "alone"),
    ],
)
def test_the_runscript_combines_entrypoint_and_command_as_docker_does(settings, arguments, said):
    command = ["sh", "-c", script("runscript", **settings), "runscript", *arguments]
    assert subprocess.check_output(command, text=True) == said


def test_variables_are_not_expanded_and_those_that_a_shell_cannot_set_are_left_out():
    text = script("env/10-docker2singularity.sh", Env=[f"A={ODD}", "a.b=1", "HOME=/image"])
    command = ["/bin/sh", "-ec", text + 'printf %s "$A$HOME"']
    assert subprocess.check_output(command, text=True, env={"HOME": "/mine"}) == ODD + "/mine"
