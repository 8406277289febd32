"""Which of a project's folders go into its image."""

import pytest

from envbuild.render.files import FileCollector


def copied(stack):
    environment = stack.plan("environments: {a: }")["a"]
    return {file.path for file in FileCollector(environment).copies({"": stack.folder / "src"})}


@pytest.mark.parametrize(
    "by_products",
    [
        {".pytest_cache/.gitignore": "*", ".pytest_cache/v/cache/nodeids": "[]"},
        {"removed_package/__pycache__/a.cpython-311.pyc": ""},
        {"outputs/first/last.ckpt": ""},
        {"environments/dev/pyvenv.cfg": ""},
        {"kept/empty/.DS_Store": ""},
    ],
    ids=lambda files: next(iter(files)),
)
def test_what_is_left_out_changes_no_folder(stack, by_products):
    stack.write("src/.gitignore", "*.ckpt")
    (stack.folder / "src/kept/empty").mkdir(parents=True)
    for name, text in by_products.items():
        stack.write(f"src/{name}", text)
    assert copied(stack) == {".gitignore", "kept", "kept/empty"}
