"""Imports point one way along the flow."""

import re

from envbuild import paths

ORDER = """
    errors paths hashing atomic progress logs
    matrix plan net store engine host lock image render unpack build legacy check compare explain starter
    clean workspace bundle publish pipeline verification formats ci report doctor run cli __main__
"""


def test_no_module_imports_one_that_comes_after_it():
    rank = {name: number for number, name in enumerate(["__init__", "__version__", *ORDER.split()])}
    backwards = []
    for file in paths.PACKAGE.rglob("*.py"):
        own = file.relative_to(paths.PACKAGE).parts[0].removesuffix(".py")
        found = re.findall(r"^ *from envbuild(?:\.(\w+)| import ([\w, ]+))", file.read_text("utf-8"), re.M)
        used = {name for dotted, listed in found for name in (dotted or listed).split(", ")}
        backwards += [f"{file.name} imports {name}" for name in used if rank[name] > rank[own]]
    assert not backwards
