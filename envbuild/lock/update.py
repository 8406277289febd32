"""Bring an environment's lock up to date, changing only what has to change."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from packaging.utils import canonicalize_name

from envbuild.errors import InputError
from envbuild.lock import requests as questions
from envbuild.lock.model import SECTIONS, BaseImage, Groups, Locked, Question, Section
from envbuild.lock.resolvers import Resolvers
from envbuild.plan import versions
from envbuild.plan.model import Environment
from envbuild.progress import say
from envbuild.store.artifact import Artifact

# When one of these changes, the user is asking for other versions, so the old ones are not kept.
_STARTS_AFRESH = ("release", "security", "as_of", "image")


@dataclass(frozen=True)
class Upgrade:
    everything: bool = False
    packages: frozenset[str] = frozenset()

    def covers(self, file: Artifact) -> bool:
        return self.everything or canonicalize_name(file.name) in self.packages


def why_stale(environment: Environment, locked: Locked | None) -> str | None:
    if locked is None:
        return "it is not in the lock"
    if environment.base.image != (locked.base and locked.base.reference):
        return f"its base is now {environment.base.image or environment.base.debian}"
    for name in SECTIONS:
        old, new = locked.section(name).question, questions.question(name, environment, locked)
        if not questions.same(old, new):
            return questions.difference(old, new)
    return None


def update(
    environment: Environment,
    old: Locked | None,
    siblings: Sequence[Locked],
    upgrade: Upgrade,
    resolvers: Resolvers,
) -> Locked:
    old = old or Locked({})
    base = _base(environment, old, siblings, upgrade, resolvers)
    sections: dict[str, Section] = {}
    for name in SECTIONS:
        question = questions.question(name, environment, Locked(sections, base=base))
        before = old.section(name)
        others = [sibling.section(name) for sibling in siblings]
        if not question.wanted:
            continue
        if _still_answers(before, question) and not any(map(upgrade.covers, before.files())):
            sections[name] = replace(before, question=question)
        elif not before.groups and (twin := _twin(others, question)):
            sections[name] = twin
        elif name == "inputs":
            own = [] if upgrade.everything else [before]
            sections[name] = Section(
                question, _inputs(environment, question, own, others, upgrade, resolvers)
            )
        else:
            say(f"{environment.name}: resolving {name} packages")
            preferred = [file for file in _own(before, question) if not upgrade.covers(file)]
            preferred += _of_siblings(others, question)
            sections[name] = Section(question, resolvers.solve(name, question, preferred, base))
    locked = replace(old, sections=sections, base=base)
    _hold_to_rules(environment, locked)
    return locked


def _base(
    environment: Environment, old: Locked, siblings: Sequence[Locked], upgrade: Upgrade, resolvers: Resolvers
) -> BaseImage | None:
    if not (reference := environment.base.image):
        return None
    known = (one.base for one in (siblings if upgrade.everything else (old, *siblings)))
    kept = next((base for base in known if base and base.reference == reference), None)
    return kept or resolvers.base_image(reference, refresh=upgrade.everything)


def _still_answers(before: Section, question: Question) -> bool:
    """Adding a pip package seldom concerns conda, whose index takes seconds to read."""
    files = list(before.files())
    present: set[str] = {canonicalize_name(file.name) for file in files}
    present |= {text.partition("==")[0] for file in files for text in file.provides}
    return questions.only_other_pip_wishes(before.question, question, present)


def _twin(others: Iterable[Section], question: Question) -> Section | None:
    return next((other for other in others if questions.same(other.question, question)), None)


def _comparable(old: Question, new: Question) -> bool:
    return all(old.given.get(key) == new.given.get(key) for key in _STARTS_AFRESH)


def _own(before: Section, question: Question) -> Iterable[Artifact]:
    if not _comparable(before.question, question):
        return ()
    return [*before.installed().values(), *before.files()]


def _of_siblings(others: Iterable[Section], question: Question) -> Iterable[Artifact]:
    """What others locked for the very same request, so that equal components give equal layers."""
    for other in others:
        if _comparable(other.question, question) and other.question.given.get("python") == question.given.get(
            "python"
        ):
            for group, files in other.groups.items():
                layer = group.partition("/")[0]
                if layer in question.wanted and other.question.wanted.get(layer) == question.wanted[layer]:
                    yield from files


def _inputs(
    environment: Environment,
    question: Question,
    own: list[Section],
    others: list[Section],
    upgrade: Upgrade,
    resolvers: Resolvers,
) -> Groups:
    known = {part.question.wanted[group]: files for part in others for group, files in part.groups.items()}
    for part in own:
        kept = {group: files for group, files in part.groups.items() if not upgrade.covers(files[0])}
        known |= {part.question.wanted[group]: files for group, files in kept.items()}
    groups = {}
    for group, wanted in questions.single_inputs(environment):
        asked = question.wanted[group]
        if asked not in known:
            known[asked] = (resolvers.single(group.rpartition("/")[2], wanted, environment.base.debian),)
        groups[group] = known[asked]
    return groups


def _hold_to_rules(environment: Environment, locked: Locked) -> None:
    """A partial version may resolve to one that the rules applied to it do not cover."""
    for layer in environment.layers:
        version = locked.version_of(layer)
        for allowed in layer.allowed:
            if version and not versions.overlaps(version, allowed):
                raise InputError(
                    f"{environment.name}: {layer.name} {layer.version} resolves to {version}, "
                    f"but was planned as {versions.describe(allowed)}",
                    f"Write a fuller version, such as '{layer.name}: {version}'.",
                )
