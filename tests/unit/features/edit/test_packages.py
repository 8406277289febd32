"""`add` and `remove` against a loopback index and channel. The shipped lock answers for Debian."""

import json

import pytest

from envbuild.errors import EnvbuildError
from envbuild.features.edit.packages import edit_packages
from envbuild.lock.diff import Change
from envbuild.workspace import open_workspace
from tests.support.indexes import wheel

PYTHON = "components: {python: 3.11}"


@pytest.fixture(autouse=True)
def _packages(stack, monkeypatch):
    monkeypatch.chdir(stack.folder)
    for name, version, *requires in (("lib", "1"), ("lib", "2"), ("app", "1", "lib")):
        stack.pypi.add(wheel(name, version, *requires), "2020-01-01")
    for name, version in (("jq", "1"), ("jq", "2"), ("zlib", "1")):
        stack.conda.add(name, version)


def edit(name=None, *, remove=False, offline=False, **given):
    with open_workspace(None, offline=offline) as workspace:
        return edit_packages(workspace, name, {"pip": [], "conda": [], "apt": []} | given, remove=remove)


def refusal(stack, *name, **arguments):
    before = stack.matrix.read_bytes(), stack.lock_text()
    with pytest.raises(EnvbuildError) as refused:
        edit(*name, **arguments)
    assert (stack.matrix.read_bytes(), stack.lock_text()) == before
    return str(refused.value)


def entries(stack):
    return json.loads(stack.lock_text())["environments"]


def check_lock(*names):
    with open_workspace(None) as workspace:
        workspace.check_lock(names)


def test_add_keeps_other_versions_and_remove_restores_both_files(stack):
    stack.lock(f"environments:\n  a:  # mine\n    {PYTHON}\n    pip: [lib]\n")
    before = stack.matrix.read_bytes(), stack.lock_text()
    stack.pypi.add(wheel("lib", "3"), "2020-01-01")
    added = edit(pip=["app"], conda=["jq<2"])
    assert added.changes == [Change("a", "conda jq", None, "1"), Change("a", "pypi app", None, "1")]
    assert stack.matrix.read_text().endswith("    pip: [lib, app]\n    conda:\n      - jq<2\n")
    check_lock()
    edit("a", pip=["APP"], conda=["jq"], remove=True)
    assert (stack.matrix.read_bytes(), stack.lock_text()) == before


def test_a_listed_package_is_replaced_in_place_once_for_each_marker(stack):
    old = "lib ; python_version < '3'"
    stack.lock(f'environments: {{a: {{{PYTHON}, pip: [Lib>=1, app, "{old}", lib<3]}}}}')
    assert not edit(pip=["lib"]).written
    assert edit(pip=["lib==1"]).changes == [Change("a", "pypi lib", "2", "1")]
    assert f'pip: [lib==1, app, "{old}"]' in stack.matrix.read_text()
    assert "Leave out the marker" in refusal(stack, pip=["lib ; os_name == 'nt'"], remove=True)
    assert "lib stays in the lock" in edit(pip=["lib"], remove=True).sentences[-1]
    assert "pip: [app]" in stack.matrix.read_text()


def test_every_environment_and_platform_that_changes_is_relocked_and_no_other(arm_stack):
    stack = arm_stack
    stack.conda.add("jq", "2", subdir="linux-aarch64")
    text = """
        environments:
          a: {conda: [zlib]}
          py{python}: {components: {python: [3.8, 3.11]}}
          arm: {extends: "py{python}", components: {python: 3.11}, platforms: [linux/amd64, linux/arm64]}
    """
    stack.write("envbuild.yaml", text)
    with open_workspace(None) as workspace:
        workspace.update_lock(())
    untouched = entries(stack)["a"]
    stack.write("envbuild.yaml", stack.matrix.read_text().replace("[zlib]", "[zlib, stale]"))
    outcome = edit("py38", conda=["jq"])
    assert outcome.sentences[-1] == "This changes the environments py38, py311, arm"
    assert [one.environment for one in outcome.changes] == ["arm", "arm@linux/arm64", "py311", "py38"]
    assert entries(stack)["a"] == untouched
    check_lock("py38", "py311", "arm")
    assert edit("py{python}", conda=["jq"], remove=True).sentences[-1] == outcome.sentences[-1]


def test_one_environment_that_cannot_be_locked_stops_the_change(stack):
    stack.lock("environments: {a: , b: {extends: a, conda: [jq=1]}}")
    message = refusal(stack, "a", conda=["jq=2"])
    assert "jq=1" in message and message.endswith("Neither envbuild.yaml nor envbuild.lock was changed.")


def test_an_inherited_package_stays_where_it_is_listed(stack):
    stack.write("parent.yaml", "defaults:\n  conda: [jq>=1]\nenvironments: {a: {conda: [zlib]}}")
    stack.lock("extends: parent.yaml\n")
    assert edit(conda=["jq"]).sentences == ["a already asks for jq>=1 (parent.yaml:2)"]
    assert "inherited from parent.yaml:3" in refusal(stack, conda=["zlib"], remove=True)
    assert edit(conda=["jq<2"]).sentences[-1] == "a also asks for jq>=1 (parent.yaml:2)"
    assert stack.versions(section="conda") == {"jq": "1", "zlib": "1"}
    assert edit(conda=["jq"], remove=True).sentences[-1] == "a still asks for jq>=1 (parent.yaml:2)"
    assert stack.matrix.read_text() == "extends: parent.yaml\n"


def test_a_dependency_files_bound_is_never_dropped_silently(stack):
    stack.write("r.txt", "-c c.txt\nlib<2\n")
    stack.write("c.txt", "app<2\n")
    stack.lock(f"environments: {{a: {{{PYTHON}, requirements: r.txt}}}}")
    assert edit(pip=["lib"]).sentences == ["a already asks for lib<2 (r.txt:2)"]
    assert "r.txt:2. Remove it there, or write 'skip: [lib]'" in refusal(stack, pip=["lib"], remove=True)
    assert edit(pip=["lib==2", "app"]).sentences == [
        "Added lib==2 to the pip packages of a",
        "It replaces lib<2 (r.txt:2)",
        "Added app<2 to the pip packages of a",
        "It replaces app<2 (c.txt:1)",
    ]


def test_a_local_path_is_given_from_the_current_folder(stack, monkeypatch):
    stack.write("envbuild.yaml", f"environments: {{a: {{{PYTHON}}}}}")
    name, content = wheel("own", "1")
    monkeypatch.chdir(stack.write(f"dist/{name}", content).parent)
    edit(pip=[name])
    assert stack.versions() == {"own": "1"}
    assert f"./dist/{name}" in stack.matrix.read_text()


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        (None, {"pip": ["lib"]}, "Give one of: a, b."),
        ("lib", {"pip": ["app"]}, "give it an option of its own"),
        ("a", {"pip": ["lib=1"]}, "Write lib==1."),
        ("a", {"pip": ["-r r.txt"]}, "Name a file under 'requirements'"),
        ("a", {"apt": ["git]\nrun: [x"]}, "is not a Debian package"),
        ("a", {"conda": ["\udcff"]}, "--conda: "),
        ("a", {"pip": ["./absent"]}, "there is no absent"),
        ("a", {"pip": ["lib>1", "Lib<2"]}, "are the same package"),
        ("b", {"conda": ["zlib"], "offline": True}, "Leave out --offline"),
        ("a", {"conda": ["jqq"], "remove": True}, "Did you mean 'jq'?"),
        ("a", {"conda": ["jq", "zlib"], "remove": True}, "does not list zlib"),
        ("a", {"pip": ["jq"], "remove": True}, "give --conda jq"),
        ("a", {"conda": ["python"], "remove": True}, "the component python"),
    ],
)
def test_bad_input_changes_nothing_and_has_a_way_out(stack, name, arguments, expected):
    stack.write("envbuild.yaml", f"environments: {{a: {{{PYTHON}, conda: [jq]}}, b: }}")
    assert expected in refusal(stack, name, **arguments)


def test_the_last_package_of_a_source_is_removed_offline(stack):
    stack.lock("environments: {a: {conda: [jq]}}")
    assert edit(conda=["jq"], remove=True, offline=True).changes[0] == Change("a", "conda jq", "2", None)


def test_a_login_reaches_no_file_and_no_message(stack, private, capsys, monkeypatch):
    name, content = wheel("own", "1")
    private.files[f"/{name}"] = content
    stack.write("envbuild.yaml", f"environments: {{a: {{{PYTHON}}}}}")
    url = f"{private.with_login}/{name}?key=s3cr"
    said = [
        refusal(stack, pip=[url], remove=True),
        refusal(stack, conda=[url]),
        refusal(stack, url, pip=["x"]),
    ]
    said.append(refusal(stack, pip=[url]))
    assert "would hold the credentials" in said[-1] and "s3cr" not in stack.matrix.read_text()
    monkeypatch.setenv("PASSWORD", "s3cr@t")
    said += edit(pip=[f"{private.url.replace('://', '://ada:${PASSWORD}@')}/{name}?raw=true"]).sentences
    assert "${PASSWORD}" in stack.matrix.read_text() and "s3cr" not in stack.lock_text()
    said += edit(pip=["own"], remove=True).sentences
    assert "s3cr" not in "".join([*said, capsys.readouterr().err])


@pytest.mark.parametrize(
    "address",
    [
        "git+https://s3cr@example.org/own.git",
        "https://example.org/own.zip?raw=true&token=s3cr",
        "https://example.org/own.zip?s3cr",
        "https://example.org/t/s3cr/own.zip",
    ],
)
def test_no_form_of_token_is_written(stack, address):
    stack.write("envbuild.yaml", f"environments: {{a: {{{PYTHON}}}}}")
    said = refusal(stack, pip=[f"own @ {address}"])
    assert "would hold the credentials" in said and "s3cr" not in said
