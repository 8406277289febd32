import pytest

from tests.support.indexes import Index, commit, wheel
from tests.support.lock_files import pip_of, uv_lock, uv_package

MATRIX = "environments: {a: {requirements: uv.lock}}"


def test_only_what_linux_needs_is_installed(stack):
    dependencies = """[
        {name = "click", version = "7", marker = "python_full_version < '3.9.2'"},
        {name = "click", version = "8", marker = "python_full_version >= '3.9.2'", extra = ["fast"]},
    ]
    optional-dependencies.gpu = [{name = "cupy"}]
    dev-dependencies.dev = [{name = "pytest"}]"""
    packages = [
        uv_package("click", "7", """dependencies = [{name = "colorama", marker = "os_name == 'nt'"}]"""),
        uv_package("click", "8", 'optional-dependencies.fast = [{name = "speed"}]'),
        uv_package("colorama", "1", 'dependencies = [{name = "winlib"}]'),
        *map(uv_package, ("winlib", "speed", "cupy", "pytest")),
    ]
    stack.write("uv.lock", uv_lock(dependencies, *packages))
    old, new = (f' ; python_full_version {operator} "3.9.2"' for operator in ("<", ">="))
    usual = [f"click==7{old}", f"click==8{new}", f"speed==1{new}"]
    assert pip_of(stack, "uv.lock", "skip: [colorama]") == usual
    assert pip_of(stack, "uv.lock[gpu, dev]") == [*usual, "cupy==1", "pytest==1"]
    assert "Did you mean 'gpu'?" in stack.refusal("environments: {a: {requirements: 'uv.lock[gpus]'}}")


def test_extras_that_conflict(stack):
    needs = """dependencies = [
        {name = "torch", version = "1", marker = "extra == 'extra-4-demo-cpu'"},
        {name = "torch", version = "2", marker = "extra != 'extra-4-demo-cpu'"},
    ]"""
    packages = uv_package("a", "1", needs), uv_package("torch", "1"), uv_package("torch", "2")
    stack.write("uv.lock", uv_lock('[{name = "a"}]\noptional-dependencies.cpu = []', *packages))
    assert pip_of(stack, "uv.lock")[1:] == ["torch==2"] and pip_of(stack, "uv.lock[cpu]")[1:] == ["torch==1"]


@pytest.mark.parametrize(("more", "python"), [("", "3.9"), ("components: {python: 3.12}", "3.12")])
def test_the_python_has_wheels(stack, more, python):
    tags = ("cp38-cp38-manylinux1_x86_64", "cp39-cp39-manylinux1_x86_64", "cp311-cp311-win_amd64")
    wheels = ", ".join(f'{{url = "a-1-{tag}.whl", hash = "sha256:{"a" * 64}"}}' for tag in tags)
    stack.write("uv.lock", uv_lock('[{name = "a"}]', uv_package("a", "1", f"wheels = [{wheels}]")))
    pip_of(stack, "uv.lock", more)
    assert stack.plan()["a"].components == {"python": python}


def test_every_kind_of_source(stack, server, tmp_path):
    own = Index(server, "/own")
    for name, version in (("private", "1"), ("setuptools", "1"), ("setuptools", "50")):
        own.add(wheel(name, version))
    stack.pypi.add(wheel("private", "1", code="impostor"), "2019-01-01")
    stack.conda.add("setuptools", "1", "python")
    sha256 = own.add(wheel("direct", "1"))
    first = commit(tmp_path / "repo", {"sub/setup.py": "setup(name='cloned', version='1')"})
    commit(tmp_path / "repo", {"sub/setup.py": "setup(name='cloned', version='2')"})
    stack.write("lib/setup.py", "setup(name='lib')")
    stack.write("local-1-py3-none-any.whl", wheel("local", "1")[1])
    sources = {
        "private": f'registry = "{own.url}"',
        "setuptools": f'registry = "{own.url}"',
        "direct": f'url = "{own.url}/files/direct-1-py3-none-any.whl"',
        "cloned": f'git = "{(tmp_path / "repo").as_uri()}?subdirectory=sub&branch=main#{first}"',
        "local": 'path = "local-1-py3-none-any.whl"',
        "lib": 'editable = "lib"',
        "member": 'virtual = "member"',
    }
    packages = [uv_package(name, source=source) for name, source in sources.items()]
    stack.write("uv.lock", uv_lock(f"[{', '.join(f'{{name = {name!r}}}' for name in sources)}]", *packages))
    files = stack.lock(MATRIX).section("pypi").installed()
    assert {name: one.version for name, one in files.items()} == dict.fromkeys(list(sources)[:5], "1")
    assert (files["cloned"].commit, files["direct"].sha256) == (first, sha256)
    assert files["private"].repository != "pypi"
    assert [(one.name, one.editable) for one in stack.plan()["a"].layers[-1].projects] == [("lib", True)]
    pip_of(stack, "uv.lock", f"skip: ['{own.url}']")
    assert not stack.plan()["a"].repositories.pip.routes


def test_overrides_hold(stack):
    for package in (wheel("a", "1", "b<2", "c"), wheel("b", "2"), wheel("c", "1")):
        stack.pypi.add(package, "2019-01-01")
    head = """manifest.overrides = [{name = "b"}, {name = "c", marker = "sys_platform == 'never'"}]"""
    packages = uv_package("a", "1", 'dependencies = [{name = "b"}]'), uv_package("b", "2")
    stack.write("uv.lock", uv_lock('[{name = "a"}]', *packages, head=head))
    assert stack.versions(MATRIX) == {"a": "1", "b": "2"}
