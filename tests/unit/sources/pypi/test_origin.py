"""A package comes from the first of the user's indexes that has it, and never from PyPI's namesake."""

import json
import os
from dataclasses import replace

import pytest
import yaml

from envbuild.lock import file as lock_file
from envbuild.lock.environment import why_stale
from envbuild.net import retry
from envbuild.sources.model import Group
from envbuild.sources.pypi import PYPI
from tests.conftest import Cli
from tests.support.indexes import Index, commit, sdist, wheel
from tests.support.server import Server

DAY = "2019-01-01"
ONE = "environments: {a: {%s}}"
PROJECT = "[project]\nname = 'demo'\nversion = '1'\ndependencies = ['acme']\n"


@pytest.fixture
def other():
    with Server() as running:
        yield running


@pytest.fixture
def corp(stack, other):
    """An index with acme 1, while PyPI has an unrelated acme 99, and an app that needs acme."""
    index = Index(other, "/simple")
    index.add(wheel("acme", "1", code="private"))
    other.files["/simple/links.html"] = other.files["/simple/acme/"]
    stack.pypi.add(wheel("acme", "99"), DAY)
    stack.pypi.add(wheel("app", "1", "acme"), DAY)
    return index


def with_index(index, entry):
    return f"indexes: {{corp: '{index.url}'}}\n" + ONE % entry


def envbuild(stack, *arguments, **options):
    return Cli(stack.folder, ENVBUILD_CACHE=os.environ["ENVBUILD_CACHE"])(*arguments, **options)


UV_INDEX = "[[tool.uv.index]]\nname = 'corp'\nurl = 'URL'\n"
UV_TIE = UV_INDEX + "explicit = true\n[tool.uv.sources]\nacme = {index = 'corp'}\n"
POETRY = (
    "[tool.poetry]\nname = 'demo'\nversion = '1'\nsource = [{name = 'corp', url = 'URL', priority = '%s'}]\n"
)
PIPENV = "[[source]]\nname = 'public'\nurl = 'PUBLIC'\n[[source]]\nname = 'corp'\nurl = 'URL'\n"
PYPROJECTS = {
    "uv index": PROJECT + UV_INDEX,
    "uv default": PROJECT + UV_INDEX + "default = true\n[[tool.uv.index]]\nurl = 'PUBLIC'",
    "uv source": PROJECT + UV_TIE,
    "uv source of an indirect dependency": PROJECT.replace("'acme'", "'app'") + UV_TIE,
    "uv pip": PROJECT + "[tool.uv.pip]\nextra-index-url = ['URL']",
    "poetry source": POETRY % "explicit" + "dependencies.acme = {version = '*', source = 'corp'}",
    "poetry supplemental": POETRY % "supplemental" + "dependencies.acme = '*'",
    "poetry group": POETRY % "explicit"
    + "dependencies.app = '*'\ngroup.dev.dependencies.acme = {version = '*', source = 'corp'}",
    "pdm": PROJECT + "[[tool.pdm.source]]\nname = 'corp'\nurl = 'URL'\ninclude_packages = ['ac*']",
    "rye": PROJECT + "[[tool.rye.sources]]\nname = 'corp'\nurl = 'URL'",
}
FILES = {
    "extra index": ("requirements: r.txt", {"r.txt": "--extra-index-url URL\napp"}),
    "PyPI as the extra": ("requirements: r.txt", {"r.txt": "-i URL\n--extra-index-url PUBLIC\napp"}),
    "a mirror as the main": ("requirements: r.txt", {"r.txt": "-i PUBLIC\n--extra-index-url URL\napp"}),
    "links": ("requirements: r.txt", {"r.txt": "-f URL/links.html\napp"}),
    "environment.yml": (
        "conda_file: e.yml",
        {"e.yml": "dependencies:\n- python=3.11\n- pip: [--extra-index-url URL, app]"},
    ),
    "Pipfile": (
        "requirements: Pipfile",
        {"Pipfile": PIPENV + "[packages]\napp = '*'"},
    ),
    "pixi": (
        "conda_file: pixi.toml",
        {"pixi.toml": "workspace = {}\npypi-options.extra-index-urls = ['URL']\npypi-dependencies.app = '*'"},
    ),
    "pixi's project": (
        "pip: -e .",
        {"pyproject.toml": PROJECT + "[tool.pixi.pypi-options]\nextra-index-urls = ['URL']"},
    ),
    "uv.toml": ("pip: -e .", {"pyproject.toml": PROJECT, "uv.toml": "[[index]]\nurl = 'URL'"}),
    "a workspace's member": (
        "pip: -e ./libs/demo",
        {
            "libs/demo/pyproject.toml": PROJECT,
            "pyproject.toml": "[tool.uv.workspace]\nmembers = ['libs/*']\n" + UV_TIE,
        },
    ),
    "a replaced entry": ("requirements: pyproject.toml, pip: acme", {"pyproject.toml": PROJECT + UV_TIE}),
    "a skipped entry": (
        "requirements: pyproject.toml, pip: app, skip: acme",
        {"pyproject.toml": PROJECT + UV_TIE},
    ),
    **{name: ("requirements: pyproject.toml", {"pyproject.toml": text}) for name, text in PYPROJECTS.items()},
    **{f"-e with {name}": ("pip: -e .", {"pyproject.toml": text}) for name, text in PYPROJECTS.items()},
}


@pytest.mark.parametrize("kind", FILES)
def test_an_index_that_a_file_names_wins_over_pypis_namesake(stack, corp, kind):
    entry, files = FILES[kind]
    for name, text in files.items():
        stack.write(name, text.replace("URL", corp.url).replace("PUBLIC", stack.pypi.url))
    locked = stack.lock(ONE % entry)
    assert locked.section("pypi").installed()["acme"].version == "1"
    assert why_stale(stack.plan()["a"], locked) is None


def test_an_index_of_the_matrix_wins_and_a_request_beyond_it_is_an_error(stack, corp):
    assert stack.versions(with_index(corp, "pip: app")) == {"app": "1", "acme": "1"}
    said = stack.refusal(with_index(corp, "pip: acme>=2"))
    assert "'corp' has its own acme" in said and "acme==1" in said and "acme==99" not in said
    stack.pypi.add(wheel("newer", "1", "acme>=2"), DAY)
    assert "'corp' has its own acme" in stack.refusal(with_index(corp, "pip: newer"))
    trusting = f"indexes: {{corp: '{corp.url}', pypi: {{packages: [acme]}}}}\n" + ONE % "pip: acme>=2"
    assert stack.versions(trusting) == {"acme": "99"}


def test_an_index_with_no_file_for_this_image_still_has_the_project(stack, corp):
    corp.add(wheel("lib", "1", tag="cp27-cp27m-win32"))
    stack.pypi.add(wheel("lib", "99"), DAY)
    assert "'corp' has its own lib" in stack.refusal(with_index(corp, "pip: lib"))


def test_init_and_then_lock_obey_the_projects_sources(stack, corp):
    stack.write("pyproject.toml", PROJECT + UV_TIE.replace("URL", corp.url))
    stack.write(".python-version", "3.11")
    envbuild(stack, "init")
    # The loopback sources have nothing of Debian's.
    matrix = yaml.safe_load(stack.matrix.read_text())
    del matrix["base"]
    for entry in matrix["environments"].values():
        entry.pop("build_apt", None)
    stack.matrix.write_text(json.dumps(matrix))
    envbuild(stack, "lock")
    (entry,) = lock_file.read_lock(stack.matrix.with_suffix(".lock")).values()
    assert entry.section("pypi").installed()["acme"].version == "1"


def test_a_projects_git_and_workspace_sources_are_not_taken_from_pypi(stack, corp, tmp_path):
    commit(tmp_path / "origin", {"setup.py": "setup(name='acme', version='2')"})
    stack.pypi.add(wheel("lib", "99"), DAY)
    stack.write("libs/lib/pyproject.toml", "project = {name = 'lib', version = '1'}")
    sources = f"acme = {{git = '{(tmp_path / 'origin').as_uri()}'}}\nlib = {{workspace = true}}"
    tables = f"[tool.uv.workspace]\nmembers = ['libs/*']\n[tool.uv.sources]\n{sources}"
    stack.write("pyproject.toml", PROJECT.replace("'acme'", "'acme', 'lib'") + tables)
    assert stack.versions(ONE % "pip: -e .") == {"acme": "2"}


def test_an_index_that_depends_on_the_python_serves_only_that_package(stack, corp):
    corp.add(wheel("app", "5", "acme"))
    tie = UV_TIE.replace("'corp'}", "'corp', marker = \"python_version < '3.9'\"}").replace("URL", corp.url)
    stack.write("pyproject.toml", PROJECT.replace("'acme'", "'acme', 'app'") + tie)
    entry = "requirements: pyproject.toml, components: {python: %s}"
    assert stack.versions(ONE % entry % "3.8") == {"acme": "1", "app": "1"}
    assert stack.versions(ONE % entry % "3.11") == {"acme": "99", "app": "1"}


def test_a_build_requirement_comes_from_the_index_too(stack, corp):
    stack.pypi.add(sdist("ext", "1", "setup(name='ext', setup_requires=['acme'])"))
    tools = stack.lock(with_index(corp, "pip: ext")).group(PYPI, Group.build("extra-pip", "ext"))
    assert {file.name: file.version for file in tools}["acme"] == "1"


def test_a_dependency_by_address_is_not_replaced_by_a_namesake(stack, corp, other):
    name, other.files["/acme-1-py3-none-any.whl"] = wheel("acme", "1")
    needed = f"acme @ {other.url}/{name}"
    stack.pypi.add(sdist("ext", "1", f"setup(name='ext', install_requires=['{needed}'])"))
    assert "List acme under 'pip'" in stack.refusal(ONE % "pip: ext")
    name, content = wheel("tool", "1", f"{needed} ; extra == 'all'")
    stack.write(name, content)
    assert stack.versions(ONE % f"pip: './{name}[all]'") == {"tool": "1", "acme": "1"}


def test_the_first_index_wins_but_a_mirror_of_pypi_hides_nothing(stack, corp, other):
    second, mirror = Index(other, "/second"), Index(other, "/mirror")
    second.add(wheel("acme", "2"))
    mirror.add(wheel("acme", "99"))
    indexes = f"indexes: {{mirror: '{mirror.url}', corp: '{corp.url}', second: '{second.url}'}}\n"
    assert stack.versions(indexes + ONE % "pip: acme") == {"acme": "1"}


def test_poetrys_primary_source_comes_before_its_others(stack, corp, other):
    second = Index(other, "/second")
    second.add(wheel("acme", "2"))
    for name in ("setuptools", "wheel"):
        corp.add(wheel(name, "50"))
    later = f"[{{name = 'second', url = '{second.url}', priority = 'supplemental'}}, "
    text = (POETRY % "primary").replace("[{", later + "{").replace("URL", corp.url)
    stack.write("pyproject.toml", text + "dependencies.acme = '*'")
    assert stack.versions(ONE % "requirements: pyproject.toml") == {"acme": "1"}


@pytest.mark.parametrize("place", ["index", "page", "folder"])
@pytest.mark.parametrize(("code", "expected"), [("", "2"), ("patched", "1")])
def test_pypi_is_merged_only_with_copies_of_its_own_files(stack, other, place, code, expected):
    for version in "12":
        stack.pypi.add(wheel("lib", version), DAY)
    name, content = wheel("lib", "1", code=code)
    Index(other, "/simple").add((name, content))
    other.files["/links.html"] = (f'<a href="simple/files/{name}">lib</a>'.encode(), "text/html")
    stack.write(f"wheels/{name}", content)
    options = {
        "index": f"--extra-index-url {other.url}/simple",
        "page": f"-f {other.url}/links.html",
        "folder": "-f wheels",
    }
    stack.write("r.txt", f"{options[place]}\nlib")
    assert stack.versions(ONE % "requirements: r.txt") == {"lib": expected}


def test_one_file_of_its_own_makes_an_index_more_than_a_mirror(stack, corp):
    for version in "12":
        stack.pypi.add(wheel("lib", version), DAY)
    corp.add(wheel("lib", "1"))
    corp.add(wheel("lib", "1+corp"))
    assert stack.versions(with_index(corp, "pip: lib")) == {"lib": "1+corp"}


def answering(status, body=b""):
    return lambda asker: asker.reply(status, body, Content_Type="text/html")


@pytest.mark.parametrize("everywhere", [True, False])
@pytest.mark.parametrize(
    "answer",
    [answering(401), answering(403), answering(500), answering(200, b"<form>Sign in</form>")],
    ids=["401", "403", "500", "login page"],
)
def test_an_index_that_errs_never_gives_way_to_pypi(stack, corp, other, monkeypatch, answer, everywhere):
    monkeypatch.setattr(retry, "ORDINARY", replace(retry.ORDINARY, attempts=1))
    corp.add(wheel("lib", "1"))
    other.always = lambda asker: answer(asker) if everywhere or "acme" in asker.path else asker.serve()
    assert "the package index 'corp'" in stack.refusal(with_index(corp, "pip: [app, lib]"))


@pytest.mark.parametrize("entry", ["pip: -e .", "requirements: pyproject.toml"])
@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        (UV_TIE.replace("url = 'URL'", ""), "the index 'corp' has no 'url'"),
        ("[[tool.pdm.source]]\nname = 'corp'", "the index 'corp' has no 'url'"),
        ("[tool.uv.sources]\nacme = {index = 'corp'}", "there is no index 'corp'"),
    ],
)
def test_an_index_without_an_address_never_gives_way_to_pypi(stack, corp, entry, tables, cause):
    stack.write("pyproject.toml", PROJECT + tables)
    assert stack.refusal(ONE % entry).count(cause) == 1


def test_a_folder_that_is_gone_never_gives_way_to_pypi(stack, corp, tmp_path):
    stack.write("r.txt", f"--extra-index-url {(tmp_path / 'unmounted').as_uri()}\nacme")
    assert "no such folder" in stack.refusal(ONE % "requirements: r.txt")


@pytest.mark.parametrize("has_front_page", [True, False])
def test_an_object_store_may_answer_403_for_what_it_lacks(stack, corp, other, has_front_page):
    other.always = lambda asker: asker.serve() if asker.path in other.files else asker.reply(403)
    if has_front_page:
        other.files["/simple/"] = (b'<a href="acme/">acme</a><a href="secret/">secret</a>', "text/html")
    entry = "pip: app" if has_front_page else "pip: [app, acme]"
    assert stack.versions(with_index(corp, entry)) == {"app": "1", "acme": "1"}
    if has_front_page:
        stack.pypi.add(wheel("secret", "99"), DAY)
        assert "403" in stack.refusal(with_index(corp, "pip: secret"))


def lock_the_namesake(stack, corp, other):
    page = other.files.pop("/simple/acme/")
    assert stack.versions(with_index(corp, "pip: app"))["acme"] == "99"
    other.files["/simple/acme/"] = page


@pytest.mark.parametrize("stored", [False, True])
def test_a_locked_namesake_is_not_kept_when_the_packages_change(stack, corp, other, stored):
    lock_the_namesake(stack, corp, other)
    if stored:
        stack.fetch_afresh()
    assert stack.versions(with_index(corp, "pip: [app, acme]"))["acme"] == "1"


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("time", ["T12:00:00Z", "T12:00:00.123456+08:00", "T12:00:00"])
def test_upload_times_are_read_from_html(stack, other, flat, time):
    links = []
    for version, day in (("1+cpu", "2020-01-01"), ("2+cpu", "2021-01-01")):
        name, content = wheel("lib", version)
        other.files[f"/{name}"] = content
        links.append(f'<a href="/{name}" data-upload-time="{day}{time}">{name}</a>')
    other.files["/lib/" if not flat else "/"] = ("".join(links).encode(), "text/html")
    matrix = f"as_of: 2020-06-01\nindexes: {{own: {{url: '{other.url}', flat: {flat}}}}}\n"
    assert stack.versions(matrix + ONE % "pip: lib") == {"lib": "1+cpu"}


def test_lock_replaces_a_namesake_that_an_earlier_release_locked(stack, corp, other):
    lock_the_namesake(stack, corp, other)
    entry = replace(stack.lock(), made_by="0.2.0", recipe="older", own_components="")
    stack.write("envbuild.lock", (before := lock_file.dumps({"a": entry})).encode())
    envbuild(stack, "lock", "--check")
    other.always = answering(401)
    assert "cannot be checked now" in envbuild(stack, "lock").stderr and stack.lock_text() == before
    other.always = None
    assert "namesake" in envbuild(stack, "lock").stderr
    assert stack.versions()["acme"] == "1"
