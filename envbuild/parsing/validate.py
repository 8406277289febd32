"""Run a model over a document, and turn everything that it refuses into located problems."""

import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from envbuild.errors import MatrixError, Place, Problem, suggest
from envbuild.parsing.document import read_document
from envbuild.parsing.text import Text

M = TypeVar("M", bound=BaseModel)
_Steps = tuple[int | str, ...]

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
    """Refused values are reported and left out, so that later steps can report on the rest."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        faults = error.errors()
    refused = set()
    for fault in faults:
        steps, place = _follow(data, fault["loc"], Place(file, 1))
        problems.append(Problem(place, *_describe(fault, model)))
        refused.add(steps)
    while () not in refused:
        data = _without(data, refused, ())
        try:
            return model.model_validate(data)
        except ValidationError as error:
            # These only follow from what was left out, so they are not reported.
            refused = {_follow(data, fault["loc"], Place(file, 1))[0] for fault in error.errors()}
    raise MatrixError(problems)


def read_strictly(model: type[M], path: Path) -> M:
    """For a file that no later step reports on: its problems are raised at once."""
    problems: list[Problem] = []
    value = validate(model, read_document(path, problems), str(path), problems)
    if problems:
        raise MatrixError(problems)
    return value


def _follow(data: Any, location: _Steps, place: Place) -> tuple[_Steps, Place]:
    """How far pydantic's location leads in the document, and the last line seen on the way."""
    steps: list[int | str] = []
    for step in location:
        if isinstance(data, dict) and step in data:
            place = _first_place(next(key for key in data if key == step)) or place
        elif isinstance(data, list) and isinstance(step, int):
            # Models skip empty items, so they count only the others.
            step = [index for index, item in enumerate(data) if item is not None][step]
            place = _first_place(data[step]) or place
        elif step == 0:  # One value stood for a list.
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


def _without(data: Any, refused: set[_Steps], at: _Steps) -> Any:
    if isinstance(data, dict):
        return {k: _without(v, refused, (*at, k)) for k, v in data.items() if (*at, k) not in refused}
    if isinstance(data, list):
        return [_without(v, refused, (*at, i)) for i, v in enumerate(data) if (*at, i) not in refused]
    return data


def _describe(fault: ErrorDetails, model: type[BaseModel]) -> tuple[str, str]:
    keys = [step for step in fault["loc"] if isinstance(step, str) and step != "[key]"]
    subject = f"'{keys[-1]}'" if keys else "the file"
    if fault["type"] == "refused":
        return fault["ctx"]["cause"], fault["ctx"]["way_out"]
    if fault["type"] == "extra_forbidden":
        return f"unknown key {subject}", suggest(keys[-1], _model_at(model, keys[:-1]).model_fields)
    if fault["type"] == "missing":
        return f"{subject} is missing", f"Add {subject}."
    if fault["type"] in _SHAPES:
        shape, way_out = _SHAPES[fault["type"]]
        return f"{subject} must be {shape}", way_out
    return f"{subject} is not accepted", f"{fault['msg']}."


def _model_at(model: type[BaseModel], keys: list[str]) -> type[BaseModel]:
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
