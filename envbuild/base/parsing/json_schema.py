"""Generate a model's JSON Schema, for editors.

The schema is as lenient as envbuild's parser, so that an editor does not flag valid files. A field's
docstring is its description, here and in the manual's reference of keys.
"""

import ast
import inspect
import sys
from itertools import pairwise
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from envbuild.base.parsing.fields import Model

_Schema = dict[str, Any]
_NULL = {"type": "null"}
# An editor's YAML parser reads 3.10 as a number, whereas ours reads every scalar as text.
_SCALAR = {"type": ["string", "number", "boolean"]}


class _LenientSchemaGenerator(GenerateJsonSchema):
    def str_schema(self, schema: core_schema.StringSchema) -> _Schema:
        return dict(_SCALAR)

    def date_schema(self, schema: core_schema.DateSchema) -> _Schema:
        return {"type": "string", "pattern": r"\d{4}", "examples": ["2020-11-20"]}

    def tuple_schema(self, schema: core_schema.TupleSchema) -> _Schema:
        array = super().tuple_schema(schema)
        if not (item := array.get("items")):
            return array
        return {"anyOf": [{"type": "array", "items": {"anyOf": [item, _NULL]}}, item, _NULL]}

    def dict_schema(self, schema: core_schema.DictSchema) -> _Schema:
        mapping = super().dict_schema(schema)
        values = mapping["additionalProperties"]
        return {"type": ["object", "null"], "additionalProperties": {"anyOf": [values, _NULL]}}

    def model_schema(self, schema: core_schema.ModelSchema) -> _Schema:
        result: _Schema = super().model_schema(schema) | {
            "patternProperties": {"^x-": {}},
            "type": ["object", "null"],
        }
        for name, description in _docstrings(schema["cls"]).items():
            if name in result["properties"]:
                result["properties"][name]["description"] = description
        # A validator that reads a model's short form has a name that starts with _from_.
        if any(name.startswith("_from_") for name in schema["cls"].__pydantic_decorators__.model_validators):
            result["type"] += [*_SCALAR["type"], "array"]
        return result

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _docstrings(model: type[BaseModel]) -> dict[str, str]:
    """Return the docstring of each of a model's fields, inherited ones too.

    pydantic's `use_attribute_docstrings` would read the source at every start, which takes about 30 ms.
    """
    found = {}
    for owner in reversed(model.__mro__):
        if not issubclass(owner, Model):
            continue
        module = ast.parse(inspect.getsource(sys.modules[owner.__module__]))
        for node in module.body:
            if isinstance(node, ast.ClassDef) and node.name == owner.__name__:
                for pair in pairwise(node.body):
                    match pair:
                        case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                            found[name] = " ".join(text.split())
    return found


def json_schema(model: type[BaseModel]) -> _Schema:
    return {
        "$schema": _LenientSchemaGenerator.schema_dialect,
        **model.model_json_schema(schema_generator=_LenientSchemaGenerator),
    }
