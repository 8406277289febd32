"""Turn the gathered facts into diagnoses."""

from collections.abc import Iterator, Sequence

from envbuild.base.platforms import LINUX_AMD64, Platform, of_machine
from envbuild.base.progress import human_size
from envbuild.base.versions import numbers
from envbuild.engine.emulation import way_to_emulate
from envbuild.features.diagnose.doctor import gpu
from envbuild.features.diagnose.doctor.facts import Diagnosis, DiskFacts, Facts, Severity
from envbuild.matrix.host import HostNeeds
from envbuild.plan.host_flags import flags_for
from envbuild.plan.model import Environment, Plan

# `RUN --mount` needs the BuildKit that came with this version.
_OLDEST_DOCKER = (20, 10)
# An image is about twice the size of its compressed inputs. A build also stores its context and its stages.
_IMAGE_FACTOR = 2
_BUILD_FACTOR = 8
_DEFAULT_BUILD_BYTES = 5 * 10**9
_PHONE_STATES = {
    "unauthorized": "Unlock it, and allow USB debugging in the prompt.",
    "offline": "Plug it in again.",
}


def judge(
    facts: Facts, plan: Plan, environment: Environment | None, platform: Platform | None = None
) -> list[Diagnosis]:
    """Return every diagnosis, in the order in which a user would run into the problems."""
    environments = list(plan.environments.values())
    asked_about = [environment] if environment else environments
    hosts = [host for one in asked_about for host in one.host_needs]
    return [
        *_judge_engine(facts),
        *_judge_processor(facts, platform or asked_about[0].platform),
        *_judge_disks(facts),
        *_judge_repositories(facts, needed=environment is not None),
        *gpu.judge_gpu(facts, environment, environments),
        *_judge_devices(facts, hosts),
        *_judge_phones(facts, hosts),
    ]


def _judge_engine(facts: Facts) -> Iterator[Diagnosis]:
    if not (engine := facts.engine):
        yield Diagnosis("engine", "failed", *(facts.engine_trouble or ("none was found", "")))
        return
    title = f"{engine.name} {engine.version}"
    version = numbers(engine.version)
    if engine.system != "linux":
        yield Diagnosis(
            "engine", "failed", f"{title} runs {engine.system} containers", "Switch to Linux ones."
        )
    elif not engine.is_podman and version and version < _OLDEST_DOCKER:
        way_out = "Upgrade to Docker 20.10 or later, or set ENVBUILD_ENGINE=embedded."
        yield Diagnosis("engine", "failed", f"{title} is too old", way_out)
    elif engine.single_user:
        way_out = "For those, ask the admin for subordinate ids and newuidmap, or for Docker."
        yield Diagnosis(
            "engine", "warning", f"{title} has one user id: no --nodes or two-node checks", way_out
        )
    else:
        yield Diagnosis("engine", "ok", title + (", without privileges" if engine.rootless else ""))


def _judge_processor(facts: Facts, platform: Platform) -> Iterator[Diagnosis]:
    machine = facts.engine.architecture if facts.engine else facts.system.machine
    in_desktop = facts.engine and facts.engine.in_desktop
    is_unregistered = platform == LINUX_AMD64 and facts.system.emulates_amd64 is False and not in_desktop
    # With no engine to try it on, assume that the platform runs unless the kernel says otherwise.
    can_run = facts.platforms.get(str(platform), not is_unregistered)
    if of_machine(machine) == platform:
        yield Diagnosis("processor", "ok", machine)
    elif not can_run:
        finding = f"{machine} cannot run {platform} images, and no emulator is registered"
        yield Diagnosis("processor", "failed", finding, way_to_emulate(platform))
    else:
        finding = f"{machine} runs {platform} images under emulation: slowly"
        way_out = f"Train on a machine with {platform.title} processors."
        if platform == LINUX_AMD64:
            finding += ", and perhaps without AVX"
            if facts.system.name == "Darwin":
                way_out = f"Turn on Rosetta in the engine's settings. {way_out}"
        yield Diagnosis("processor", "warning", finding, way_out)


def _judge_disks(facts: Facts) -> Iterator[Diagnosis]:
    store, engine, image = facts.store_disk, facts.engine_disk, facts.image
    move = "set ENVBUILD_CACHE to another folder"
    if not facts.store_writable:
        where = store.folder if store else "the store"
        yield Diagnosis(
            "disk", "failed", f"you may not write to {where}", f"Correct its permissions, or {move}."
        )
        return
    inputs = 0 if image.built else image.inputs_size or 0
    minimum, recommended = inputs * _IMAGE_FACTOR, inputs * _BUILD_FACTOR
    if image.inputs_size is None:
        recommended = _DEFAULT_BUILD_BYTES
    download = image.download_size
    if store and engine and store.device == engine.device:
        yield _judge_free_space(
            store, download + minimum, download + recommended, move + " and move the engine's data"
        )
        return
    if store:
        yield _judge_free_space(store, download, download + inputs, move)
    if engine:
        yield _judge_free_space(engine, minimum, recommended, "move the engine's data to a larger disk")
    elif facts.engine and recommended:
        finding = f"the engine's disk cannot be seen from here; a build may take {human_size(recommended)}"
        yield Diagnosis("disk", "warning", finding, "Check its size in the engine's settings.")


def _judge_free_space(disk: DiskFacts, minimum: int, recommended: int, alternative: str) -> Diagnosis:
    finding = f"{human_size(disk.free)} free for {disk.folder}"
    if recommended:
        finding += f"; a build may take {human_size(recommended)}"
    if disk.free >= recommended:
        return Diagnosis("disk", "ok", finding)
    way_out = f"Free some (`envbuild clean`), or {alternative}."
    return Diagnosis("disk", "failed" if disk.free < minimum else "warning", finding, way_out)


def _judge_repositories(facts: Facts, *, needed: bool) -> Iterator[Diagnosis]:
    """Yield a diagnosis of whether each repository can be reached.

    `needed` is true if the user named an environment. An unreachable repository is then a failure, unless the
    image is already built or the store has all of the repository's files.
    """
    for repository in facts.sources:
        finding = f"{repository.name}: {repository.trouble}"
        if not repository.trouble:
            yield Diagnosis("source", "ok", f"{repository.name} answers")
        elif repository.files_missing == 0:
            yield Diagnosis("source", "warning", finding, "The store has all of its files, so builds go on.")
        else:
            status: Severity = "failed" if needed and not facts.image.built else "warning"
            way_out = (
                "Set a mirror or a proxy (docs/network.md), use `envbuild fetch --add FILE`, or a bundle."
            )
            yield Diagnosis("source", status, finding, way_out)


def _judge_devices(facts: Facts, hosts: Sequence[HostNeeds]) -> Iterator[Diagnosis]:
    """Yield a diagnosis of each device that components can use. A build needs none, so none fails."""
    limits = flags_for(hosts, facts.engine, facts.hardware).ulimits if facts.engine else {}
    for device in {one.path: one for host in hosts for one in host.devices}.values():
        capped = [
            f"{name} is limited to {limits[name]}"
            for name, wanted in device.ulimits.items()
            if limits.get(name, -1) >= 0 and (wanted == "unlimited" or limits[name] < int(wanted))
        ]
        if device.path not in facts.hardware.devices:
            yield Diagnosis(device.title, "warning", f"there is no {device.path}", device.without)
        elif capped:
            way_out = "Ask the admin to raise your limit in /etc/security/limits.conf."
            yield Diagnosis(device.title, "warning", f"it is there, but {', '.join(capped)}", way_out)
        else:
            yield Diagnosis(device.title, "ok", device.path)


def _judge_phones(facts: Facts, hosts: Sequence[HostNeeds]) -> Iterator[Diagnosis]:
    if not any(host.adb for host in hosts):
        return
    android = facts.hardware.android
    for serial, state in android.phones.items():
        if state == "device":
            yield Diagnosis("adb", "ok", f"{serial}, through the host's adb server")
        else:
            way_out = _PHONE_STATES.get(state, "Install Android's udev rules, and join the group plugdev.")
            yield Diagnosis("adb", "warning", f"{serial} is {state}", way_out)
    if android.usb_nodes and not android.server_port:
        yield Diagnosis("adb", "ok", f"on USB at {', '.join(android.usb_nodes)}")
    elif not android.phones:
        way_out = "Plug one in with USB debugging on. On macOS and Windows, also run `adb start-server`."
        yield Diagnosis("adb", "warning", "no Android device was found", way_out)
