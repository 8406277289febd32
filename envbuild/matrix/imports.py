"""The settings of the built-in check `imports`."""

from typing import Annotated, Any

from pydantic import Field, model_validator

from envbuild.base.parsing.fields import Line, Many, Model, matching

_Module = Annotated[
    str,
    matching(r"[^\W\d]\w*(\.[^\W\d]\w*)*", "a module's name", "Write it as `import` takes it, like yaml."),
]
_Pattern = Annotated[
    str, matching(r"[\w*][\w*.+-]*", "a module or a package", "Write it like cv2, opencv-python or 'win*'.")
]
_SWITCHES = ("true", "false", "yes", "no", "on", "off")


class Imports(Model):
    """What the check `imports` imports. `false` turns it off, and a list stands for `only`."""

    enabled: bool = True
    only: Many[_Module] = Field(default=(), description="Modules to import instead of the packages'.")
    skip: Many[_Pattern] = Field(default=(), description="Patterns of modules or packages to leave out.")
    code: Many[Line] = Field(default=(), description="Folders or files whose imports and names must exist.")
    names: Many[_Module] = Field(default=(), description="Modules and attributes that must exist as well.")

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, data: Any) -> Any:
        if str(data).strip().lower() in _SWITCHES:
            return {"enabled": str(data).strip()}
        return {"only": data, "enabled": bool(data)} if isinstance(data, str | list) else data
