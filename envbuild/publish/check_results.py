"""Write an image's check results as in-toto's test result, and read those that a publisher wrote."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from envbuild.base import logs
from envbuild.check.result import CheckResult
from envbuild.net.urls import redact
from envbuild.project.files.secrets import secret_in

PREDICATE_TYPE = "https://in-toto.io/attestation/test-result/v0.1"
_PATH = re.compile(r"""(?:file://|(?<![\w/.])(?:~|[A-Za-z]:)?[/\\](?!/))[^\s'"]+""")
_SHORTEST_SECRET = 8
_MOST_CHECKS = 1000


def _one_line(text: str) -> str:
    words = logs.printable(text[:1000]).split()
    return logs.shorten("".join(filter(str.isprintable, " ".join(words))))


_Line = Annotated[str, AfterValidator(_one_line)]


class Claim(BaseModel):
    """What a publisher says of one check. Its text is fit to print, whatever the registry sent."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    name: _Line
    status: Literal["passed", "failed", "skipped", "never ran"]
    reason: _Line | None = None


class _Predicate(BaseModel):
    model_config = ConfigDict(defer_build=True)

    envbuild_checks: Annotated[tuple[Claim, ...], Field(max_length=_MOST_CHECKS)]


class Statement(BaseModel):
    """The part of an attached statement that envbuild reads."""

    model_config = ConfigDict(defer_build=True)

    predicate: _Predicate


def check_results(names: Iterable[str], results: Sequence[CheckResult], inputs: str) -> dict[str, Any]:
    """Return the predicate for the checks with these names, on the image of the recipe with the key `inputs`.

    It has no times, metrics or output, so that running the checks again changes it only if a verdict changes.
    """
    verdicts = {result.name: result.verdict for result in results}
    checks = []
    for name in names:
        verdict = verdicts.get(name)
        check = {"name": name, "status": verdict.status if verdict else "never ran"}
        if verdict and verdict.status == "skipped":
            check["reason"] = _public(verdict.reason or "")
        checks.append(check)

    def named(*statuses: str) -> list[str]:
        return [check["name"] for check in checks if check["status"] in statuses]

    failed, unproven = named("failed"), named("skipped", "never ran")
    return {
        "result": "FAILED" if failed else "WARNED" if unproven else "PASSED",
        "configuration": [{"name": "envbuild.inputs", "digest": {"sha256": inputs}}],
        "passedTests": named("passed"),
        "failedTests": failed,
        # The standard has no list for a check that did not run.
        "envbuild_checks": checks,
    }


def _public(reason: str) -> str:
    """Return a reason without paths and secrets. It may be a line that the check itself printed."""
    reason = redact(reason)
    values = [value for value in os.environ.values() if len(value) >= _SHORTEST_SECRET and value in reason]
    for value in sorted(values, key=len, reverse=True):
        reason = reason.replace(value, "/..." if os.path.isabs(value) else "...")
    if secret_in("reason.ini", reason.encode(errors="replace")):
        return "its reason may hold a secret"
    return _one_line(_PATH.sub("...", reason))
