"""Validate a document against a pydantic model, and report each error with its file and line."""

import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from envbuild.base.parsing.document import read_document
from envbuild.base.parsing.text import Text
from envbuild.errors import MatrixError, Place, Problem, suggest

M = TypeVar("M", bound=BaseModel)
_KeyPath = tuple[int | str, ...]

_MAPPING = ("a mapping", "Write it as 'key: value' lines, with a space after each colon.")
_SHAPES = {
    "string_type": ("text", "Write one value; quote it if it holds ': ' or brackets."),
    "dict_type": _MAPPING,
    "model_type": _MAPPING,
    "bool_parsing": ("true or false", "Write true or false."),
    "bool_type": ("true or false", "Write true or false."),
    "date_type": ("a date", "Write it as YYYY-MM-DD, like 2020-11-20."),
    "int_parsing": ("a whole number", "Write digits only."),
}


def validate(model: type[M], data: Any, file: str, problems: list[Problem]) -> M:
    """Return `data` as an instance of `model`, and append its validation errors to `problems`.

    Invalid values are left out, so that later stages can still report problems in the rest. A MatrixError is
    raised if nothing valid remains.
    """
    try:
        return model.model_validate(data)
    except ValidationError as error:
        errors = error.errors()
    refused = set()
    for details in errors:
        steps, place = _locate(data, details["loc"], Place(file, 1))
        problems.append(Problem(place, *_describe(details, model)))
        refused.add(steps)
    while () not in refused:
        data = _without(data, refused, ())
        try:
            return model.model_validate(data)
        except ValidationError as error:
            # These errors are only consequences of the values left out, so they are not reported.
            refused = {_locate(data, details["loc"], Place(file, 1))[0] for details in error.errors()}
    raise MatrixError(problems)


def read_strictly(model: type[M], path: Path) -> M:
    """Read and validate a YAML file, and raise its problems at once.

    Use this for a file in which no later stage looks for more problems.
    """
    problems: list[Problem] = []
    value = validate(model, read_document(path, problems), str(path), problems)
    if problems:
        raise MatrixError(problems)
    return value


def _locate(data: Any, location: _KeyPath, place: Place) -> tuple[_KeyPath, Place]:
    """Follow pydantic's error location as far as the document goes. Return that path and its last line."""
    steps: list[int | str] = []
    for step in location:
        if isinstance(data, dict) and step in data:
            place = _first_place(next(key for key in data if key == step)) or place
        elif isinstance(data, list) and isinstance(step, int):
            # Models skip empty items, so they count only the others.
            step = [index for index, item in enumerate(data) if item is not None][step]
            place = _first_place(data[step]) or place
        elif step == 0:  # A single value was written in place of a list.
            continue
        else:
            break
        data = data[step]
        steps.append(step)
    return tuple(steps), place


def _first_place(value: Any) -> Place | None:
    if isinstance(value, dict | list):
        return _first_place(next(iter(value), None))
    return value.place if isinstance(value, Text) else None


def _without(data: Any, refused: set[_KeyPath], at: _KeyPath) -> Any:
    """Return a copy of `data` without the values at the `refused` paths. `at` is the path of `data`."""
    if isinstance(data, dict):
        return {k: _without(v, refused, (*at, k)) for k, v in data.items() if (*at, k) not in refused}
    if isinstance(data, list):
        return [_without(v, refused, (*at, i)) for i, v in enumerate(data) if (*at, i) not in refused]
    return data


def _describe(details: ErrorDetails, model: type[BaseModel]) -> tuple[str, str]:
    """Return the cause and the remedy for one of pydantic's errors."""
    keys = [step for step in details["loc"] if isinstance(step, str) and step != "[key]"]
    subject = f"'{keys[-1]}'" if keys else "the file"
    if details["type"] == "refused":
        return details["ctx"]["cause"], details["ctx"]["way_out"]
    if details["type"] == "extra_forbidden":
        return f"unknown key {subject}", suggest(keys[-1], _model_at(model, keys[:-1]).model_fields)
    if details["type"] == "missing":
        return f"{subject} is missing", f"Add {subject}."
    if details["type"] in _SHAPES:
        shape, way_out = _SHAPES[details["type"]]
        return f"{subject} must be {shape}", way_out
    return f"{subject} is not accepted", f"{details['msg']}."


def _model_at(model: type[BaseModel], keys: list[str]) -> type[BaseModel]:
    """Return the nested model that `keys` lead to."""
    rest = iter(keys)
    for key in rest:
        if key not in model.model_fields:
            continue
        annotation = model.model_fields[key].annotation
        if typing.get_origin(annotation) is dict:
            next(rest, None)
        model = next(_models_in(annotation), model)
    return model


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    is_class = typing.get_origin(annotation) is None and isinstance(annotation, type)
    if is_class and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _models_in(argument)
