"""Apply what dependency files and local projects say about the version of Python."""

from collections.abc import Iterator, Sequence
from itertools import islice

from packaging.specifiers import SpecifierSet

from envbuild.base.parsing.text import located, place_of
from envbuild.base.progress import say
from envbuild.errors import Problem
from envbuild.matrix.load import Matrix
from envbuild.matrix.schema import EnvironmentSpec
from envbuild.matrix.tools import toolchain
from envbuild.plan import version_ranges
from envbuild.plan.dependencies.model import Dependencies
from envbuild.plan.dependencies.pip import PipMerger
from envbuild.project import pythons
from envbuild.project.conda_file import CondaFile


def limit_python(
    result: Dependencies, matrix: Matrix, spec: EnvironmentSpec, files: Sequence[CondaFile], pip: PipMerger
) -> Iterator[Problem]:
    """Set `result.pythons`, unless the matrix or a conda entry gives the version."""
    name = toolchain().interpreter
    of_files = [file.python for file in files if file.python and not file.uses_conda]
    # A lock that names no Python still has wheels for only some.
    locked = (
        one.written.place
        for file in files
        if not file.uses_conda
        for one in file.pip.requirements
        if one.files
    )
    of_files = of_files or [located(">=2.7", place) for place in islice(locked, 1)]
    if not (limits := [*of_files, *pip.project_pythons]):
        return
    place, bounds = place_of(limits[0]), SpecifierSet(",".join(limits))
    result.needs_python = result.needs_python or place
    chosen = result.components.get(name)
    if given := spec.components.get(name) or ([chosen] if chosen and chosen != version_ranges.LATEST else []):
        for limit in limits:
            if others := [one for one in given if not pythons.may_allow(SpecifierSet(limit), one)]:
                say(f"warning: {place_of(limit)}: this is for Python {limit}, not {', '.join(others)}")
        return
    as_of = spec.as_of or matrix.spec.as_of
    usual = default = matrix.components[name].default
    if as_of and as_of.pypi and (of_files or not pythons.may_allow(bounds, default)):
        usual = pythons.usual_on(as_of.pypi, default)
    if not (ranked := pythons.ranked(bounds, pip.requirements, usual, result.platform)):
        asked = " and ".join(f"{limit} ({place_of(limit)})" for limit in limits)
        way_out = f"Choose one in the matrix, as in 'components: {{{name}: {default}}}'."
        yield Problem(place, f"no version of Python satisfies {asked}", way_out)
        return
    # Where conda or the base image decides the version, the bounds go to conda's solver.
    is_open = bool(chosen or (spec.base or matrix.spec.base).image)
    if is_open:
        needs_bounds = bool(of_files) or any(one.operator[0] in "<=~" for one in bounds)
    else:
        needs_bounds = not pythons.allows_all(bounds, ranked[0])
    if needs_bounds:
        result.conda.append(located(name + str(bounds).replace("===", "=="), place))
    else:
        ranked = [version for version in ranked if pythons.allows_all(bounds, version)]
    result.pythons = tuple(located(version, place) for version in ranked)
