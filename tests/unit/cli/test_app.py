"""--help groups every command, and each example in it is a command line that envbuild takes."""

import pkgutil
import re
import shlex
import subprocess
import sys

import pytest
import typer.main
from typer.testing import CliRunner

from envbuild.cli import commands
from envbuild.cli.app import SECTIONS, make_app
from envbuild.sources.registry import PACKAGE_SOURCES

ROOT = typer.main.get_command(make_app())


def paths_of(command, path=()):
    yield path
    for name, child in getattr(command, "commands", {}).items():
        yield from paths_of(child, (*path, name))


def command_at(path):
    command = ROOT
    for name in path:
        command = command.commands[name]
    return command


@pytest.mark.parametrize("path", list(paths_of(ROOT)), ids=lambda path: " ".join(path) or "envbuild")
def test_help_shows_an_example_of_the_command_with_its_real_options(path):
    app = make_app(*path[:1])
    shown = CliRunner().invoke(app, [*path, "--help"], env={"COLUMNS": "200", "TERM": "dumb"})
    assert shown.exit_code == 0
    assert "Example: " in shown.output
    own = [part for part in command_at(path).epilog.split("|") if " ".join(["envbuild", *path]) in part]
    assert own, "the example is of another command"
    words = shlex.split(own[0].partition("envbuild")[2].partition(" -- ")[0])
    command = ROOT
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    known = {name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)}
    assert {word for word in words if re.match(r"--?\w", word)} <= known


def test_help_lists_every_command_once_under_its_heading():
    assert len(SECTIONS) == len(list(pkgutil.iter_modules(commands.__path__)))
    shown = CliRunner().invoke(make_app(), ["--help"], env={"COLUMNS": "200", "TERM": "dumb"}).output
    panels = re.findall(r"(?m)^[╭┌]─ (.+?) ─.*\n((?:│.*\n)+)", shown)[1:]
    assert [(heading, tuple(re.findall(r"(?m)^│ (\w+)", rows))) for heading, rows in panels] == [
        (section.heading, tuple(section.commands)) for section in SECTIONS
    ]


def test_one_command_is_loaded_alone():
    assert list(typer.main.get_command(make_app("add")).commands) == ["add"]


def test_declaring_the_commands_imports_none_of_their_work():
    script = "import sys, envbuild.cli.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    own = {name.split(".")[1] for name in loaded if name.startswith("envbuild.")}
    assert own == {"base", "cli", "errors"} and not {"pydantic", "requests"} & set(loaded)


@pytest.mark.parametrize("name", ["add", "remove"])
def test_every_source_of_packages_has_an_option(name):
    known = {option for parameter in command_at([name]).params for option in parameter.opts}
    assert known >= {f"--{source.matrix_key}" for source in PACKAGE_SOURCES}


@pytest.mark.parametrize("path", list(paths_of(ROOT)), ids=lambda path: " ".join(path) or "envbuild")
def test_help_shows_no_python_type_and_no_doubled_bracket(path):
    shown = CliRunner().invoke(make_app(*path[:1]), [*path, "--help"], env={"COLUMNS": "200", "TERM": "dumb"})
    assert not re.findall(
        r"<(?:bool|str|int|path|file|dir|list)\b.*>|\[\[|\]\.\.\.\]|\{(?!env\})\w+\}|None", shown.output
    )


def test_the_usage_line_has_the_arguments_as_the_manual_writes_them():
    shown = CliRunner().invoke(make_app("run"), ["run", "--help"], env={"COLUMNS": "200", "TERM": "dumb"})
    assert " run [OPTIONS] [ENV] [-- CMD...] " in shown.output


@pytest.mark.parametrize("path", list(paths_of(ROOT))[1:], ids=" ".join)
def test_every_command_and_parameter_is_described_in_sentences(path):
    command = command_at(path)
    texts = [command.help, *(parameter.help for parameter in command.params)]
    assert [text for text in texts if not (text or "").strip().endswith(".")] == []
