"""What the image of a service declares: an environment's `user`, `expose`, `labels` and `healthcheck`."""

import re
from decimal import Decimal
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from envbuild.base.parsing.fields import Model, invalid, text_rule
from envbuild.matrix.command import HealthCommand, script_of

SECOND = 10**9
"""An image's config gives times in nanoseconds."""
_UNITS = {"ms": SECOND // 1000, "s": SECOND, "m": 60 * SECOND, "h": 3600 * SECOND}
_TIME = r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?(ms|s|m|h) ?"
_ACCOUNT = r"(0|[1-9][0-9]{0,9}|[A-Za-z_][A-Za-z0-9_.-]{0,31})"
_MAX_ID = 2**31 - 1
_MAX_RANGE = 1000


def _user(text: str) -> str:
    text = text.strip()
    if not re.fullmatch(f"{_ACCOUNT}(:{_ACCOUNT})?", text):
        raise invalid(f"{text!r} is not a user", "Write a name or an ID, like app, 10001 or 10001:10001.")
    if any(part.isdecimal() and int(part) > _MAX_ID for part in text.split(":")):
        raise invalid(f"'{text}' has an ID over the limit of {_MAX_ID}", "Write it like 10001.")
    return text


def ports_of(text: str) -> list[str]:
    """Return the ports that an item of `expose` stands for, each as NUMBER/PROTOCOL."""
    if not (found := re.fullmatch(r"([0-9]{1,5})(?:-([0-9]{1,5}))?(?:/(tcp|udp))?", text.strip().lower())):
        way_out = "Write it like 8000, 53/udp or 8000-8010."
        if ":" in text:
            way_out += " To publish a port on the host, write it under 'host: {ports: ...}'."
        raise invalid(f"{text!r} is not a port of the container", way_out)
    first, last = int(found[1]), int(found[2] or found[1])
    if not 0 < first <= last <= 65535:
        raise invalid(f"{text!r} is not a port of the container", "Use 1 to 65535, with the lower one first.")
    if last - first >= _MAX_RANGE:
        raise invalid(f"'{text}' is over the limit of {_MAX_RANGE:,} ports", "Shorten the range.")
    return [f"{number}/{found[3] or 'tcp'}" for number in range(first, last + 1)]


def _port(text: str) -> str:
    ports_of(text)
    return text


def _label_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_./@\[\]-]*", text):
        raise invalid(f"{text!r} is not a label's name", "Write it like team, or com.example.team.")
    if text.lower().startswith("envbuild."):
        raise invalid(f"the label '{text}' is among envbuild's own", "Use a name without 'envbuild.'.")
    return text


def _nanoseconds(value: Any) -> int:
    """Convert a time, such as 1m30s. A bare number is one of seconds."""
    text = re.sub(r"^[0-9.]+$", r"\g<0>s", str(value).strip().lower())
    if not re.fullmatch(f"(?:{_TIME}){{1,4}}", text):
        raise invalid(f"{value!r} is not a time", "Write it like 30s, 500ms or 1m30s.")
    time = int(sum(Decimal(number) * _UNITS[unit] for number, unit in re.findall(_TIME, text)))
    if time % _UNITS["ms"] or time > 24 * _UNITS["h"]:
        raise invalid(f"the time '{value}' is out of range", "Write whole milliseconds, up to 24h.")
    return time


User = Annotated[str, text_rule(_user)]
Port = Annotated[str, text_rule(_port)]
LabelName = Annotated[str, text_rule(_label_name)]
_Time = Annotated[int, BeforeValidator(_nanoseconds), WithJsonSchema({"type": ["string", "number"]})]


class Healthcheck(Model):
    """How an engine tells whether the image's command is working. A bare command stands for `run`."""

    run: HealthCommand = ()
    """The command, which exits 0 while the service is healthy: a script for `bash -eo pipefail`, or a list of
    words. It runs in the service's container, as its user."""
    interval: _Time = 0
    """The time between two tries, such as `10s` or `1m30s` (default 30s)."""
    timeout: _Time = 0
    """The time after which a try fails (default 30s)."""
    start_period: _Time = 0
    """The time after the start in which failures do not count (default none)."""
    retries: int = Field(default=0, ge=0, le=1000)
    """How many failures in a row make the service unhealthy (default 3)."""

    @model_validator(mode="before")
    @classmethod
    def _from_short_form(cls, data: Any) -> Any:
        if isinstance(data, str) and data.strip().lower() in ("false", "no", "off", "none"):
            return {"run": []}
        if isinstance(data, str) and data.strip().lower() in ("true", "yes", "on"):
            raise invalid("'healthcheck' has no command", "Write it like: healthcheck: python -m app.ping")
        return {"run": data} if isinstance(data, str | list) else data

    @model_validator(mode="after")
    def _not_dockers_form(self) -> "Healthcheck":
        if found := re.match(r"(CMD|CMD-SHELL)( |$)", (script_of(self.run) or " ".join(self.run))):
            raise invalid(
                f"'{found[1]}' is not a program", f"Leave out '{found[1]}', and write only the command."
            )
        return self
