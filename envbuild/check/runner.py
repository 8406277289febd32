"""Run an environment's checks."""

import itertools
import json
import posixpath
import shlex
import time
from collections.abc import Generator, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from envbuild.base import logs
from envbuild.base.diagnostics import warn
from envbuild.base.progress import say
from envbuild.build.data import Delivery, data_mounts, deliver
from envbuild.check import files, imports, junit, project, versions
from envbuild.check.built_in import built_in
from envbuild.check.gpu_access import GpuAccess, find_gpus
from envbuild.check.result import CheckResult, Status, Verdict
from envbuild.check.sandbox import OUT, STAND_INS, Sandbox
from envbuild.check.selection import DATA_INPUT, selected, taking_arguments
from envbuild.check.service import Service
from envbuild.engine import emulation
from envbuild.engine.client import Engine
from envbuild.engine.cluster import NO_CLUSTER
from envbuild.engine.host.hardware import find_hardware
from envbuild.engine.info import engine_facts
from envbuild.engine.options import HostFlags
from envbuild.image.lookup import Image
from envbuild.lock.cuda import cuda_versions
from envbuild.lock.model import Locked
from envbuild.matrix.check import Check
from envbuild.plan.gpu_support import gpu_needs
from envbuild.plan.host_flags import flags_for, hardware_query
from envbuild.plan.model import Environment
from envbuild.render.left_out import name_left_out
from envbuild.sources.model import Group
from envbuild.store.blobs import Store
from envbuild.store.fetcher import Fetcher
from envbuild.store.layout import FILE_HASHES, log_path

_EMULATION_FACTOR = 10
_SKIP_STATUS = 77
_METRICS = "envbuild-metrics:"


@dataclass(frozen=True)
class CheckOptions:
    """Which checks to run, and how. The defaults run every check. For example:

    CheckOptions(only=("lenet",), data=Path("mnist"), require_gpu=True)
    """

    only: tuple[str, ...] = ()
    """The checks to run, along with those that they depend on. If it is empty, every check runs."""
    data: Path | None = None
    """A folder that replaces every check's input named `data`."""
    require_gpu: bool = False
    """Whether a check fails, instead of being skipped, when the engine has too few GPUs for it."""
    keep: Path | None = None
    """A folder in which to save the files that the checks write, under ENVIRONMENT/CHECK/."""
    arguments: tuple[str, ...] = ()
    """What checks with `project: true` get as "$@". Unless `only` names others, only those checks then run,
    and their verdicts do not count for `push`."""


@dataclass
class Runner:
    """Runs an environment's checks on its image, each in a new container."""

    engine: Engine
    store: Store
    fetcher: Fetcher
    environment: Environment
    locked: Locked
    image: Image
    options: CheckOptions
    has_old_code: bool = False
    """Whether the image may have been built from other code than the project's copy holds."""
    withheld: Mapping[str, str] = field(default_factory=dict)
    """Why some checks cannot run at all, by their names."""
    knows_exceptions: bool = True
    """False if what the matrix allows `libraries` and `imports` to miss is not known."""
    _overwritten: list[str] = field(default_factory=list, init=False)
    """What `versions` found overwritten, which may be why a later built-in check fails."""

    def run(self) -> Generator[CheckResult, None, None]:
        """Run the selected checks in order, and yield each result as soon as it is known."""
        declared = {check.name: check for check in self.environment.checks}
        statuses: dict[str, Status] = {}
        only = self.options.only
        if self.options.arguments and not only and not (only := tuple(taking_arguments(self.environment))):
            return
        names = selected(self.environment, self.locked, only)
        with self.store.scratch() as scratch:
            self._save_project([declared[name] for name in names if name in declared], scratch)
            for name in names:
                log = log_path(self.store.root, self.environment.image, f"check-{name}")
                log.unlink(missing_ok=True)
                started = time.monotonic()
                if check := declared.get(name):
                    unmet = self._unmet_precondition(check, statuses)
                    verdict = unmet or self._run_declared(check, log, scratch)
                else:
                    verdict = self._run_built_in(name, log)
                statuses[name] = verdict.status
                result = CheckResult(name, verdict, time.monotonic() - started, log if log.exists() else None)
                say(f"{self.environment.image}: check {name} {verdict.status} ({result.seconds:.1f} s)")
                yield result

    @cached_property
    def project_copy(self) -> project.ProjectCopy | None:
        """The files that the checks with `project: true` run on."""
        return project.project_copy(self.environment, self.store.root / FILE_HASHES)

    def _save_project(self, checks: Iterable[Check], scratch: Path) -> None:
        """Copy the project's files now, so that the user can go on editing while the checks run."""
        users = {check.root for check in checks if check.project}
        if not users or not self.project_copy:
            return
        name_left_out(self.project_copy.left_out)
        for root in users:
            with _project_tar(scratch, root=root).open("wb") as tar:
                tar.writelines(self.project_copy.members(Sandbox(self.engine, self.image).owner(root=root)))

    @cached_property
    def _gpus(self) -> GpuAccess:
        environment = self.environment
        has_stand_ins = any(layer.settings.stand_ins for layer in environment.layers)
        if has_stand_ins or any(check.gpus for check in environment.checks):
            return find_gpus(self.engine, self.image, gpu_needs(environment, cuda_versions(self.locked)))
        return GpuAccess(0)

    @cached_property
    def _sandbox(self) -> Sandbox:
        if self._gpus.count:
            return Sandbox(self.engine, self.image, self._gpus.flags)
        stand_ins = [
            files.input_tar(self.store, self.fetcher, self.locked.input(layer.name, name), spec, STAND_INS)
            for layer in self.environment.layers
            for name, spec in layer.settings.stand_ins.items()
        ]
        return Sandbox(self.engine, self.image, self._gpus.flags, tuple(stand_ins))

    @cached_property
    def _data(self) -> Delivery:
        mounts = data_mounts(self.store, self.fetcher, self.environment, self.locked)
        return deliver(mounts, self.engine, self.image.engine_id)

    def _time_limit(self, native_seconds: int) -> int:
        is_native = emulation.is_native(self.engine, self.environment.platform)
        return native_seconds * (1 if is_native else _EMULATION_FACTOR)

    def _run_built_in(self, name: str, log: Path) -> Verdict:
        check = built_in(name, self.environment, self.locked)
        box = Sandbox(self.engine, self.image) if check.bare else self._sandbox
        if name == imports.NAME:
            # A project may load its model as it is imported.
            box = replace(box, data=self._data)
        members, seconds = files.programs(check.files), self._time_limit(check.seconds)
        with (
            box.open(check.script, seconds, lambda: members, root=check.root) as container,
            log.open("wb") as output,
        ):
            status = container.run(seconds, output)
        if status is None:
            return _timed_out(seconds, log)
        with log.open(encoding="utf-8", errors="replace") as lines:
            verdict = check.judge(lines)
        image = self.environment.image
        overwritten = list(map(versions.describe_overwrite, verdict.metrics.get(versions.OVERWRITTEN, ())))
        for text in overwritten:
            warn("files-overwritten", logs.printable(f"{image}: {text}"))
        for module, why in verdict.metrics.get(imports.UNTRIED, {}).items():
            warn("not-imported", logs.printable(f"{image}: {module} was not imported: {why}"))
        if verdict.status == "failed" and name != "versions" and not self.knows_exceptions:
            reason = f"it is not known whether the image's matrix allows this: {verdict.reason}"
            return replace(verdict, status="skipped", reason=reason)
        if verdict.status == "failed" and self._overwritten:
            verdict = replace(
                verdict, reason=f"{verdict.reason}. Note that {'; '.join(self._overwritten[:3])}"
            )
        self._overwritten += overwritten
        return verdict

    def _unmet_precondition(self, check: Check, statuses: Mapping[str, Status]) -> Verdict | None:
        """Return the verdict of a check that cannot run here, or None if it can run."""
        if check.name in self.withheld:
            return Verdict("skipped", self.withheld[check.name])
        if check.project and not self.project_copy:
            return Verdict("skipped", "it needs the project's files, which a bundle does not have")
        if check.project and self.has_old_code:
            return Verdict("skipped", "the image is stale, and may have the project's old code")
        if check.gpus > self._gpus.count:
            reason = self._gpus.why_none
            if available := self._gpus.count:
                reason = f"it needs {check.gpus} GPUs, and the engine has {available} that the image can use"
            return Verdict("failed" if self.options.require_gpu else "skipped", reason)
        if check.nodes > 1 and self.engine.single_user:
            return Verdict("skipped", NO_CLUSTER)
        for name in check.after:
            if statuses[name] != "passed":
                ending = "failed" if statuses[name] == "failed" else "was skipped"
                return Verdict("skipped", f"it needs {name}, which {ending}")
        return None

    def _run_declared(self, check: Check, log: Path, scratch: Path) -> Verdict:
        box = replace(self._sandbox, data=self._data)
        flags = self._hardware_flags if check.hardware else self._own_flags
        if not check.service:
            return self._run_command(check, box, flags, log, scratch)
        seconds = self._time_limit(check.time_limit)
        # The wait, its last try and the command may each take the whole time limit.
        with box.open_service(3 * seconds, flags) as container:
            service = Service(container, self.image.startup, self._time_limit(1))
            if not (verdict := service.start(seconds)):
                beside = replace(flags, network=f"container:{container.name}")
                verdict = service.conclude(self._run_command(check, box, beside, log, scratch))
            service.add_output(log)
        return verdict

    def _run_command(self, check: Check, box: Sandbox, flags: HostFlags, log: Path, scratch: Path) -> Verdict:
        keep, seconds = self.options.keep, self._time_limit(check.time_limit)
        products_tar = scratch / f"{check.name}.tar"
        start = project.FOLDER if check.project else OUT
        if check.project:
            say(f"{self.environment.image}: running check {check.name}, with its output in {log}")
        with (
            box.open(
                self._script(check),
                seconds,
                lambda: self._files(check, scratch),
                root=check.root,
                nodes=check.nodes,
                flags=flags,
                folder=start,
                script_arguments=self.options.arguments if check.project else (),
            ) as container,
            log.open("wb") as output,
        ):
            status = container.run(seconds, output)
            output.flush()
            verdict = (
                _timed_out(seconds, log) if status is None else _judge(status, log, is_suite=check.project)
            )
            if check.junit and status is not None:
                path = posixpath.join(start, check.junit)
                verdict = junit.with_tests(verdict, status, container, path, check.junit)
            if keep or any(check.name in later.after for later in self.environment.checks):
                with products_tar.open("wb") as tar:
                    tar.writelines(container.get(OUT))
        if keep:
            folder = keep / self.environment.name / check.name
            if files.save_products(products_tar, folder):
                say(f"{self.environment.image}: kept what {check.name} made in {folder}")
        return verdict

    def _script(self, check: Check) -> str:
        if not check.project:
            return check.run
        commands = project.preparation(self.environment)
        if check.junit:
            # The project may have the file of an earlier run.
            commands.append(f"rm -f -- {shlex.quote(check.junit)}")
        # All on the first line, so that bash's messages give the user's own line numbers.
        return "; ".join([*commands, check.run])

    @cached_property
    def _hardware_flags(self) -> HostFlags:
        facts, hosts = engine_facts(self.engine), self.environment.host_needs
        hardware = find_hardware(hardware_query(hosts, gpus=False), facts)
        return flags_for(hosts, facts, hardware)

    @property
    def _own_flags(self) -> HostFlags:
        """The environment's own shared memory, which a check that trains needs as much as `run` does."""
        return HostFlags(shm_size=self.environment.layers[0].settings.host.shm_size)

    def _files(self, check: Check, scratch: Path) -> Iterable[bytes]:
        parts: list[Iterable[bytes]] = [files.programs(files.own_files(check))]
        parts += [files.products(scratch / f"{name}.tar", f"envbuild/after/{name}") for name in check.after]
        if check.project:
            parts.append(files.read_tar(_project_tar(scratch, root=check.root)))
            parts.append(project.helper_files(self.environment, self.locked))
        for name, spec in check.inputs.items():
            folder = f"envbuild/inputs/{name}"
            if name == DATA_INPUT and self.options.data:
                parts.append(files.user_folder(self.options.data, folder))
            else:
                file = self.locked.inputs[Group.check(check.name, name)].file
                parts.append(files.read_tar(files.input_tar(self.store, self.fetcher, file, spec, folder)))
        return itertools.chain.from_iterable(parts)


def _project_tar(scratch: Path, *, root: bool) -> Path:
    return scratch / ("project.root" if root else "project.user")


def _timed_out(limit: int, log: Path) -> Verdict:
    reason = f"stopped at its time limit of {limit} s"
    if last := _last_message(log):
        reason += f"; it last said: {last}"
    return Verdict("failed", reason)


def _judge(status: int, log: Path, *, is_suite: bool) -> Verdict:
    """Return the verdict of a check that exited with `status` and wrote `log`, as docs/checks.md says."""
    metrics: dict[str, Any] = {}
    with log.open(encoding="utf-8", errors="replace") as lines:
        for line in lines:
            if line.startswith(_METRICS):
                with suppress(ValueError, TypeError, RecursionError):
                    # NaN is not valid JSON, and would break programs that read envbuild's output.
                    metrics |= json.loads(line.removeprefix(_METRICS), parse_constant=lambda _name: None)
    if status == 0:
        return Verdict("passed", None, metrics)
    if status == _SKIP_STATUS:
        return Verdict("skipped", _last_message(log) or "it gave no reason", metrics)
    last = _last_words_of_suite(log) if is_suite else _last_message(log)
    return Verdict("failed", last or f"it exited with status {status}", metrics)


def _last_message(log: Path) -> str:
    """Return the log's last line that does not report metrics, or an empty string."""
    messages = [line for line in logs.last_lines(log, 20) if not line.startswith(_METRICS)]
    return messages[-1].strip() if messages else ""


def _last_words_of_suite(log: Path) -> str:
    """Return a test runner's last line, without the indented notes after it or the rule around it."""
    lines = [line for line in logs.last_lines(log, 20) if not line.startswith((_METRICS, " ", "\t"))]
    return lines[-1].strip("= ") if lines else _last_message(log)
