import json
import subprocess

import pytest

from envbuild.base.platforms import LINUX_AMD64
from envbuild.image.flat import FlatImage
from envbuild.image.sif import metadata
from envbuild.image.stack import Stack
from envbuild.store.tree import Tree, in_memory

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


@pytest.mark.parametrize("own_path", ["", "/usr/local/cuda/lib64"])
def test_the_images_libgl_comes_before_the_hosts_and_the_hosts_driver_before_the_images(own_path):
    system = "usr/lib/x86_64-linux-gnu"
    held = (f"{system}/libGL.so.1", f"{system}/libcuda.so.1", "opt/conda/lib/libGL.so.1")
    stack = Stack().with_layer("a", [Tree(dict.fromkeys(held, in_memory(b"")))])
    image = FlatImage(stack, b'{"config": {}}', LINUX_AMD64)
    from_host = Tree(
        {f".singularity.d/libs/{name}": in_memory(b"") for name in ("libGL.so.1", "libcuda.so.1")}
    )
    files = stack.with_layer("b", [*metadata.added_files(image), from_host]).files
    text = files[".singularity.d/env/99-base.sh"].source.decode() + 'printf %s "$LD_LIBRARY_PATH"'
    folders = subprocess.check_output(["/bin/sh", "-c", text], text=True, env={"LD_LIBRARY_PATH": own_path})

    def loaded(name):
        path = next(path for one in folders.split(":") if (path := f"{one[1:]}/{name}") in files)
        return files[path].digest if files[path].kind == "link" else f"/{path}"

    assert folders.startswith(own_path)
    assert loaded("libGL.so.1") == f"/{system}/libGL.so.1"
    assert loaded("libcuda.so.1") == "/.singularity.d/libs/libcuda.so.1"
