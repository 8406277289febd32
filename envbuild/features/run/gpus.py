"""Tell the user if the GPUs that a container gets cannot run what its image holds."""

from envbuild.base.progress import say
from envbuild.engine.host.nvidia import find_nvidia
from envbuild.features.run.launch import Launch
from envbuild.lock.cuda import cuda_versions
from envbuild.plan.gpu_support import gpu_needs, why_unusable
from envbuild.plan.model import Environment
from envbuild.workspace import Workspace


def warn_of_unusable_gpus(workspace: Workspace, environment: Environment, launch: Launch) -> None:
    if not launch.flags.gpus or launch.engine.remote:
        return
    needs = gpu_needs(environment, cuda_versions(workspace.lock.get(environment.key)))
    if reason := why_unusable(find_nvidia(), needs):
        say(f"Warning: {reason}. See `envbuild doctor {environment.name}`, or use the CPU with --gpus none.")
