"""Convert requests and groups to and from the strings of lock format 1.

Everywhere else they are typed values.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from envbuild.base.platforms import LINUX_AMD64, PLATFORMS, Platform
from envbuild.errors import InputError
from envbuild.sources.model import DataRequest, FileRequest, Group, Request, Role
from envbuild.sources.protocol import PackageSource
from envbuild.sources.registry import DATA_SOURCES, SOURCES


class Encoded(NamedTuple):
    """A request as the lock records it. The lock is up to date as long as this does not change."""

    given: dict[str, str]
    """The options."""
    wanted: dict[str, tuple[str, ...]]
    """The specs, by the name of their group."""

    def difference(self, old: "Encoded") -> str | None:
        """Describe the first change since `old`, or return None if there is none."""
        # The options of a request for nothing do not count.
        if old.wanted and self.wanted:
            for key in sorted(old.given.keys() | self.given.keys()):
                if old.given.get(key) != self.given.get(key):
                    now = json.dumps(self.given.get(key))
                    return f"{key} is now {now}" if len(now) < 200 else f"its {key} changed"
        for group in sorted(old.wanted.keys() | self.wanted.keys()):
            before, after = set(old.wanted.get(group, ())), set(self.wanted.get(group, ()))
            if added := after - before:
                return f"{min(added)} is new"
            if removed := before - after:
                return f"{min(removed)} is gone"
        return None if list(old.wanted.items()) == list(self.wanted.items()) else "its layers changed order"


def encode_request(request: Request) -> Encoded:
    wanted = {group_name(group): specs for group, specs in request.specs.items()}
    given = request.encode()
    if platform := _encode_platform(request.platform):
        given["platform"] = platform
    return Encoded(dict(sorted(given.items())), wanted)


def decode_request(source: PackageSource, encoded: Encoded) -> Request:
    given = dict(encoded.given)
    platform = _decode_platform(given.pop("platform", None))
    request = source.request_type.decode(given)
    if unknown := given.keys() - request.encode().keys():
        raise _unknown_option_error(min(unknown))
    specs = {package_group(name): specs for name, specs in encoded.wanted.items()}
    return replace(request, specs=specs, platform=platform)


def _encode_platform(platform: Platform) -> str | None:
    """Return None for linux/amd64, which is what a lock means if it names no platform."""
    return None if platform == LINUX_AMD64 else str(platform)


def _decode_platform(text: str | None) -> Platform:
    if text is not None and text not in PLATFORMS:
        raise _unknown_option_error(f"platform: {text}")
    return PLATFORMS[text] if text else LINUX_AMD64


def encode_file_requests(requests: Mapping[Group, FileRequest]) -> Encoded:
    keys = {source.name: source.matrix_key for source in SOURCES}
    wanted = {}
    for group, one in requests.items():
        values = {
            keys[one.source]: one.spec,
            "sha256": one.sha256,
            "size": one.size,
            "tag": one.tag,
            "release": one.release,
            "platform": _encode_platform(one.platform),
        }
        wanted[group_name(group)] = tuple(
            f"{key}: {values[key]}" for key in sorted(values) if values[key] is not None
        )
    return Encoded({}, dict(sorted(wanted.items())))


def decode_file_request(lines: Iterable[str]) -> FileRequest:
    values = dict(line.partition(": ")[::2] for line in lines)
    sha256, size, tag, release = (values.pop(key, None) for key in ("sha256", "size", "tag", "release"))
    platform = _decode_platform(values.pop("platform", None))
    if unknown := values.keys() - {source.matrix_key for source in SOURCES}:
        raise _unknown_option_error(min(unknown))
    (source,) = (source for source in SOURCES if source.matrix_key in values)
    return FileRequest(
        source.name, values[source.matrix_key], sha256, int(size) if size else None, tag, release, platform
    )


def encode_data_requests(requests: Mapping[str, DataRequest]) -> Encoded:
    wanted = {}
    for name, one in sorted(requests.items()):
        pairs = [(one.source, one.spec), ("sha256", one.sha256), ("revision", one.revision)]
        pairs += [("include", text) for text in one.include]
        pairs += [("exclude", text) for text in one.exclude]
        wanted[name] = tuple(f"{key}: {value}" for key, value in pairs if value is not None)
    return Encoded({}, wanted)


def decode_data_request(lines: Iterable[str]) -> DataRequest:
    pairs = [line.partition(": ")[::2] for line in lines]
    values = dict(pairs)
    if unknown := values.keys() - {"sha256", "revision", "include", "exclude", *DATA_SOURCES}:
        raise _unknown_option_error(min(unknown))
    (source,) = values.keys() & DATA_SOURCES.keys()
    include = tuple(text for key, text in pairs if key == "include")
    exclude = tuple(text for key, text in pairs if key == "exclude")
    return DataRequest(source, values[source], values.get("sha256"), values.get("revision"), include, exclude)


def group_name(group: Group) -> str:
    if group.role is Role.BUILD:
        parts = [group.owner, "build", group.name]
    elif group.role is Role.CHECK:
        parts = ["checks", group.owner, group.name]
    else:
        parts = [group.owner, group.name]
    return "/".join(filter(None, parts))


def package_group(name: str) -> Group:
    """Parse the name of a group of packages: LAYER, LAYER/replaced, LAYER/build or LAYER/build/PACKAGE."""
    layer, is_build, package = name.partition("/build")
    if not is_build and name.endswith("/replaced"):
        return Group.replaced(name.removesuffix("/replaced"))
    return Group.build(layer, package.removeprefix("/")) if is_build else Group.installed(layer)


def input_group(name: str) -> Group:
    """Parse the name of an input's group: tools/NAME, LAYER/NAME or checks/CHECK/NAME."""
    match name.split("/"):
        case ["checks", check, input_name]:
            return Group.check(check, input_name)
        case [layer, input_name]:
            return Group.input(layer, input_name)
    raise ValueError(f"{name!r} is not the name of an input")


def _unknown_option_error(option: str) -> InputError:
    return InputError(
        f"the lock has the option '{option}', which this envbuild does not know", "Upgrade envbuild."
    )
