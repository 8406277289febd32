"""Diagnose the other hardware that components can use. A build needs none of it, so nothing here fails."""

from collections.abc import Iterator, Sequence

from envbuild.features.diagnose.doctor.facts import Diagnosis, Facts
from envbuild.matrix.host import HostNeeds
from envbuild.plan.host_flags import flags_for

_PHONE_STATES = {
    "unauthorized": "Unlock it, and allow USB debugging in the prompt.",
    "offline": "Plug it in again.",
}


def judge_devices(facts: Facts, hosts: Sequence[HostNeeds]) -> Iterator[Diagnosis]:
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


def judge_phones(facts: Facts, hosts: Sequence[HostNeeds]) -> Iterator[Diagnosis]:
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
