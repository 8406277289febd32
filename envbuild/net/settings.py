"""The user's settings file: mirrors, proxy, certificates and the store's size limit."""

from functools import cache
from typing import Annotated

from pydantic import BeforeValidator, ByteSize, Field, TypeAdapter, ValidationError

from envbuild.base import paths
from envbuild.base.parsing.fields import Address, Line, Many, Model, Name, invalid
from envbuild.base.parsing.text import place_of
from envbuild.base.parsing.validate import read_strictly
from envbuild.errors import InputError, MatrixError, Problem, suggest


def _parse_size(value: object) -> int:
    try:
        return int(TypeAdapter(ByteSize).validate_python(str(value)))
    except ValidationError:
        raise invalid(f"{value!r} is not a size", "Write it like 20GB or 500MB.") from None


Size = Annotated[int, BeforeValidator(_parse_size)]


class _Preset(Model):
    mirrors: dict[Line, Many[Address]] = Field(default_factory=dict)
    """Maps a repository's name, or the start of a URL, to the addresses to try in order."""


class Settings(_Preset):
    """The contents of the user's settings file."""

    preset: Name | None = None
    """A set of mirrors to try after your own. `china` has the TUNA, USTC and Aliyun mirrors."""
    defaults: bool = True
    """If false, a source that has mirrors is tried nowhere else. By default, the addresses in the machine's
    pip, conda and apt settings and the public ones come next."""
    proxy: Address | None = None
    """The proxy's address. By default, `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` apply."""
    ca_bundle: Line | None = None
    """A file of the certificates to trust. The default is `REQUESTS_CA_BUNDLE`, `CURL_CA_BUNDLE`,
    `SSL_CERT_FILE` or the system's."""
    insecure_registries: Many[Line] = ()
    """The image registries, as `HOST` or `HOST:PORT`, that may use plain HTTP or a certificate that nobody
    vouches for. Those that the engine lists as insecure, and those on loopback, always may."""
    store_limit: Size = 20 * 10**9
    """How much space the results of build steps may take in the store (default `20GB`). Downloads do not
    count."""


class _Presets(Model):
    presets: dict[Name, _Preset]


@cache
def _presets() -> dict[str, _Preset]:
    return read_strictly(_Presets, paths.DOCKERFILES / "mirrors.yaml").presets


def load_settings() -> Settings:
    """Read the settings file. The preset's mirrors are added after the user's own."""
    path = paths.config_file()
    if not path.exists():
        if paths.config_is_named():
            raise InputError(f"ENVBUILD_CONFIG names {path}, which does not exist", "Create it, or unset it.")
        return Settings()
    config = read_strictly(Settings, path)
    if config.preset is None:
        return config
    if config.preset not in _presets():
        cause = f"unknown preset '{config.preset}'"
        raise MatrixError([Problem(place_of(config.preset), cause, suggest(config.preset, _presets()))])
    mirrors = dict(config.mirrors)
    for source, addresses in _presets()[config.preset].mirrors.items():
        mirrors[source] = mirrors.get(source, ()) + addresses
    return config.model_copy(update={"mirrors": mirrors})
