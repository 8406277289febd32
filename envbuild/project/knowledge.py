"""What envbuild knows about well-known packages. The data is in matrices/components/reviving/."""

from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from envbuild.base import paths
from envbuild.base.parsing.document import read_document
from envbuild.base.parsing.fields import Line, Many, Model


class Knowledge(Model):
    """The modules and the sources that are well known. The files' comments explain each key."""

    modules: dict[Line, Many[Line]]
    same_name: Many[Line]
    foreign_modules: Many[Line]
    public_addresses: Many[Line]
    public_channels: Many[Line]
    archives: dict[Line, Line]

    def is_well_known(self, top: str) -> bool:
        return top in self.modules or top in self.same_name

    def is_for_another_system(self, name: str) -> bool:
        return any(fnmatchcase(name + ".", one + ".*") for one in self.foreign_modules)


def read_tables(*names: str) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for name in names:
        merged |= read_document(paths.MATRICES / "components" / "reviving" / name, [])
    return merged


@cache
def knowledge() -> Knowledge:
    return Knowledge.model_validate(read_tables("modules.yaml", "sources.yaml"))
