"""Write the manual's reference for commands and keys, from the command line's and the schemas' own texts."""

import inspect
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperGroup, TyperOption

from envbuild.base import atomic
from envbuild.base.parsing.json_schema import json_schema
from envbuild.cli.app import make_app
from envbuild.matrix.component import Component
from envbuild.matrix.schema import MatrixFile
from envbuild.net.settings import Settings

DOCS = Path(__file__).parents[1] / "docs"
MARKER = "<!-- `make generated` writes the rest of this page. -->\n"


def pages() -> dict[Path, str]:
    """Return each page as it should be: its own text, and the generated part below the marker."""
    generated = {DOCS / "commands.md": _commands(), DOCS / "keys.md": _keys()}
    return {
        path: "\n".join([path.read_text("utf-8").partition(MARKER)[0] + MARKER, "\n\n".join(blocks), ""])
        for path, blocks in generated.items()
    }


def commands(group: Any = None) -> dict[str, Any]:
    """Return every command by its whole name, such as `ci init`."""
    group = group or typer.main.get_command(make_app())
    found: dict[str, Any] = {}
    for name, command in group.commands.items():
        if isinstance(command, TyperGroup):
            found |= {f"{name} {child}": one for child, one in commands(command).items()}
        else:
            found[name] = command
    return found


def _commands() -> Iterator[str]:
    options = {
        name: [one for one in command.params if isinstance(one, TyperOption) and not one.hidden]
        for name, command in commands().items()
    }
    # An option that several commands describe in the same words is described once.
    uses = Counter(_option(one) for own in options.values() for one in own)
    for name, command in commands().items():
        yield f"## {name}"
        arguments = [one.metavar for one in command.params if not isinstance(one, TyperOption)]
        yield f"    {' '.join(['envbuild', name, *arguments])}"
        yield inspect.cleandoc(command.help)
        if own := [_option(one) for one in options[name] if uses[_option(one)] == 1]:
            yield "\n".join(own)
        if shared := [f"`{one.opts[0]}`" for one in options[name] if uses[_option(one)] > 1]:
            yield f"[Shared](#shared-options): {', '.join(shared)}."
    yield "## Shared options"
    yield "\n".join(sorted(text for text, count in uses.items() if count > 1))


def _option(option: TyperOption) -> str:
    usage = ", ".join(option.opts)
    text = option.help
    if not option.is_flag:
        choices = [getattr(one, "value", one) for one in option.type_descriptor.choices or ()]
        usage += f" {option.metavar or '|'.join(choices)}"
        if option.default and option.show_default:
            text = f"{text} Default: {getattr(option.default, 'value', option.default)}."
    return f"- `{usage}`: {text}"


def _keys() -> Iterator[str]:
    written: set[str] = set()
    for title, model in (("Matrix", MatrixFile), ("Component", Component), ("Settings", Settings)):
        schema = json_schema(model)
        yield from _model(f"## {title}", schema, schema.get("$defs", {}), written)


def _model(heading: str, schema: Any, models: dict[str, Any], written: set[str]) -> Iterator[str]:
    """Yield a model's section, and then those of the models in it that have none yet."""
    yield heading
    lines, repeated, inner = [], [], []
    for key, field in schema["properties"].items():
        names = list(dict.fromkeys(_models_in(field)))
        line = f"- `{key}`: {' '.join(field['description'].split())}"
        line += "".join(f" See [{name}](#{name.lower()})." for name in names)
        if line in written:
            repeated.append(f"`{key}`")
        else:
            lines.append(line)
        inner += names
    written.update(lines)
    if lines:
        yield "\n".join(lines)
    if repeated:
        yield f"As above: {', '.join(repeated)}."
    for name in inner:
        if name not in written:
            written.add(name)
            yield from _model(f"### {name}", models[name], models, written)


def _models_in(schema: object) -> Iterator[str]:
    if isinstance(schema, list):
        for item in schema:
            yield from _models_in(item)
    elif isinstance(schema, dict):
        if "$ref" in schema:
            yield schema["$ref"].rpartition("/")[2]
        yield from _models_in(list(schema.values()))


def main() -> None:
    for path, text in pages().items():
        atomic.write_text(path, text)


if __name__ == "__main__":
    main()
