"""Generate the matrix fields of each registered source, such as `apt`, `conda` and `pip`."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field, create_model

from envbuild.base.parsing.fields import Many, Model
from envbuild.sources.registry import PACKAGE_SOURCES, SOURCES

if TYPE_CHECKING:
    PackageLists = Model
    InputSpecs = Model
    PackageKey = str
else:
    _lists = {
        one.matrix_key: (Many[one.spec_type], Field(default=(), description=one.summary))
        for one in PACKAGE_SOURCES
    }
    PackageLists = create_model("PackageLists", __base__=Model, **_lists)
    _origin = "Where the file comes from. Give exactly one of " + ", ".join(
        f"`{one.matrix_key}`" for one in SOURCES
    )
    _specs = {
        one.matrix_key: (one.input_type | None, Field(default=None, description=f"{_origin}."))
        for one in SOURCES
    }
    InputSpecs = create_model("InputSpecs", __base__=Model, **_specs)
    PackageKey = Literal[tuple(_lists)]
