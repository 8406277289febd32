import json

import jsonschema
import pytest
import yaml

from envbuild.base import paths
from envbuild.base.parsing.json_schema import json_schema
from envbuild.matrix.component import Component
from envbuild.matrix.schema import MatrixFile
from envbuild.net.settings import Settings


def test_the_schema_takes_every_shipped_file_and_refuses_slips(cli):
    matrix, component = (
        jsonschema.Draft202012Validator(json.loads(cli("schema", *more).stdout))
        for more in ([], ["--component"])
    )
    for validator, folder in ((matrix, paths.MATRICES), (component, paths.MATRICES / "components")):
        validator.check_schema(validator.schema)
        shipped = list(folder.glob("*.yaml"))
        assert shipped
        for path in shipped:
            # As an editor reads it: with numbers, and with dates as text.
            validator.validate(json.loads(json.dumps(yaml.safe_load(path.read_bytes()), default=str)))
    matrix.validate(
        {"indexes": {"x": "u"}, "x-a": 1, "environments": {"a": {"pip": "six", "apt": None}, "b": None}}
    )
    for short in ({"as_of": "2020-11-20"}, {"imports": False}, {"imports": ["yaml"]}, {"base": "trixie"}):
        matrix.validate({"environments": {"a": short}})
    for wrong in ({"compnents": {}}, {"pip": {"a": 1}}, {"conda_pins": "all"}, {"checks": [{"name": "n"}]}):
        assert not matrix.is_valid({"environments": {"a": wrong}})
    matrix.validate({"environments": {"a": {"data": {"model": {"huggingface": "owner/name"}}}}})
    assert not matrix.is_valid({"environments": {"a": {"data": {"model": "owner/name"}}}})


@pytest.mark.parametrize("model", [MatrixFile, Component, Settings])
def test_every_key_has_a_description(model):
    schema = json_schema(model)
    for name, one in {model.__name__: schema, **schema.get("$defs", {})}.items():
        for key, field in one["properties"].items():
            assert field.get("description", "").endswith("."), f"{name}.{key}"
