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

    enabled: bool = Field(
        default=True,
        description="If false, the check is off. A check of your own named `imports` also replaces it.",
    )
    only: Many[_Module] = Field(
        default=(), description="Modules to import in place of those of the packages that you asked for."
    )
    skip: Many[_Pattern] = Field(
        default=(), description="Names or patterns of modules or packages to leave out."
    )
    code: Many[Line] = Field(
        default=(),
        description="Folders or files of Python code and notebooks, whose required modules, imported names "
        "and module attributes must exist too. The image's Python must be able to parse them, but none is "
        "run.",
    )
    names: Many[_Module] = Field(
        default=(),
        description="Modules and attributes that must exist too. A bundle keeps `code` in this form.",
    )

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, data: Any) -> Any:
        if str(data).strip().lower() in _SWITCHES:
            return {"enabled": str(data).strip()}
        return {"only": data, "enabled": bool(data)} if isinstance(data, str | list) else data
