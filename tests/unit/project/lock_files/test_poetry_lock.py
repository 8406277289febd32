from tests.support.lock_files import pip_of

METADATA = 'metadata = {lock-version = "2.0", python-versions = "^3.8"}\nextras = {gpu = ["cupy"]}\n'


def package(name, *lines, version="1"):
    return "\n".join(["[[package]]", f'name = "{name}"', f'version = "{version}"', *lines, ""])


OLD = METADATA + "".join(
    [
        package(
            "Click",
            "[package.dependencies]",
            """colorama = {version = "*", markers = 'platform_system == "Windows"'}""",
            'numpy = [{version = "<2", python = "<3.9"}, {version = ">=2", python = ">=3.9"}]',
            """speed = {version = "*", optional = true, markers = 'extra == "fast"'}""",
            'pytest = {version = "*", optional = true}',
            "[package.extras]",
            'fast = ["Speed (>=1)"]',
        ),
        package("colorama", 'dependencies = {winlib = "*"}'),
        package("cupy", "optional = true"),
        package("numpy"),
        package("numpy", version="2"),
        *map(package, ("pytest", "pywin32", "speed", "winlib")),
    ]
)
PROJECT = """
[tool.poetry.dependencies]
click = {version = "*", extras = ["fast"]}
pywin32 = {version = "*", platform = "win32"}
cupy = {version = "*", optional = true}
[tool.poetry.extras]
gpu = ["cupy"]
[tool.poetry.group.dev.dependencies]
pytest = "*"
"""
NUMPY = ['numpy==1 ; python_full_version < "3.9.0"', 'numpy==2 ; python_full_version >= "3.9.0"']


def test_an_old_lock_is_followed_from_its_project(stack):
    stack.write("poetry.lock", OLD)
    stack.write("pyproject.toml", PROJECT)
    assert pip_of(stack, "poetry.lock") == ["click==1", *NUMPY, "speed==1"]
    assert pip_of(stack, "poetry.lock[gpu,dev]") == ["click==1", "cupy==1", *NUMPY, "pytest==1", "speed==1"]
    stack.write("pyproject.toml", PROJECT.replace("click", "new"))
    assert "pyproject.toml:2: new is not in poetry.lock" in stack.refusal()


def test_an_old_lock_without_its_project(stack, capsys):
    stack.write("poetry.lock", OLD)
    assert pip_of(stack, "poetry.lock") == ["click==1", *NUMPY, "pytest==1", "pywin32==1", "speed==1"]
    assert "no pyproject.toml beside it" in capsys.readouterr().err


def test_a_new_lock_has_groups_and_markers(stack):
    git = 'source = {type = "git", url = "git@example.org:o/a.git", resolved_reference = "abc"}'
    packages = [
        package("a", 'groups = ["main"]', git),
        package("b", 'groups = ["main"]', 'source = {type = "legacy", url = "https://example.org/simple"}'),
        package("colorama", 'groups = ["main", "dev"]', """markers = {main = 'os_name == "nt"'}"""),
        package("cupy", 'groups = ["main"]', "optional = true", """markers = 'extra == "gpu"'"""),
    ]
    stack.write("poetry.lock", METADATA + "".join(packages))
    assert pip_of(stack, "poetry.lock") == ["a @ git+ssh://git@example.org/o/a.git@abc", "b==1"]
    assert [name for name, _ in stack.plan()["a"].repositories.pip.routes] == ["b"]
    assert pip_of(stack, "poetry.lock[dev,gpu]")[2:] == ["colorama==1", "cupy==1"]
