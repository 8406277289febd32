"""Find the known rules that apply to some packages, and word the requirements that they lead to."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from envbuild.features.revive.tables import Rule, tables
from envbuild.project.code.codebase import Codebase
from envbuild.project.code.model import Need
from envbuild.sources.pypi.spec import PipRequirement


@dataclass(frozen=True)
class Match:
    """A rule that applies, with the package that it is about and the evidence in words."""

    rule: Rule
    package: str
    why: str

    def is_within_keep(self, version: str | None) -> bool:
        """Return whether a version of the package is known to be within the rule's `keep`."""
        return bool(version and SpecifierSet(self.rule.keep).contains(version, True))


def matching_rules(versions: Mapping[str, str | None], python: str, code: Codebase) -> Iterator[Match]:
    """Yield the rules for packages with the given versions. A version that is not known yet is empty."""
    for rule in tables().rules:
        if rule.python and not (python and SpecifierSet(rule.python).contains(python)):
            continue
        names = tuple(f"{name}." for name in rule.uses)
        uses = (use for use in code.third_party if f"{use.name}.".startswith(names))
        package = next((one for one in rule.packages if one in versions and rule.covers(versions[one])), None)
        if package and not names:
            yield Match(rule, package, f"For {package} {versions[package] or ''}".strip() + f": {rule.why}")
        elif package and (use := next(uses, None)) and use.need is Need.REQUIRED:
            yield Match(rule, package, f"{use.where} uses {use.name}. {rule.why}")


def pinned_version(line: PipRequirement) -> str | None:
    """Return the version that a requirement pins, or the start of the series that it pins."""
    for one in SpecifierSet(line.specifier):
        if one.operator in ("==", "==="):
            try:
                return str(Version(one.version.removesuffix(".*")))
            except InvalidVersion:
                return None
    return None


def exactly(version: str) -> str:
    """Return the specifier for a version. One with fewer than three numbers stands for its series."""
    return f"=={version}.*" if version.count(".") < 2 else f"=={version}"


def limited(line: PipRequirement, bounds: str) -> PipRequirement:
    """Return the requirement within further bounds, and without those of its own that contradict them."""
    limit = SpecifierSet(bounds)
    compatible = (
        one
        for one in SpecifierSet(line.specifier)
        if one.operator[0] in "<!" or limit.contains(one.version.removesuffix(".*"), True)
    )
    return replace(line, specifier=",".join(sorted({*map(str, compatible), bounds}, reverse=True)), marker="")
