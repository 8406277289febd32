"""Start MindSpore the same way on every version from 1.0 on."""

import mindspore
from mindspore import context
from report import Failed

DEVICES = ("CPU", "GPU")


def start(device: str) -> str:
    """Select the device and return its name as MindSpore reports it."""
    # Version 1.0 has no PyNative mode on the CPU, and graph mode is in all of them.
    context.set_context(mode=context.GRAPH_MODE)
    if hasattr(mindspore, "set_device"):
        mindspore.set_device(device)
    else:
        context.set_context(device_target=device)
    selected = str(context.get_context("device_target"))
    if selected != device:
        raise Failed(f"asked for the {device}, but MindSpore selected the {selected}")
    return selected
