"""Make an image behave as an activated conda environment.

Some variables are known beforehand. The rest come from packages' scripts, which the image's last step runs.
"""

from collections.abc import Mapping

from envbuild.lock.model import Locked
from envbuild.plan.layers import CONDA_BIN
from envbuild.sources.debian import DEBIAN
from envbuild.store.tree import PREFIX

SCRIPT = "activate.sh"
SOURCES = (f"{PREFIX}/etc/conda/activate.d", f"{PREFIX}/etc/conda/env_vars.d", f"{PREFIX}/conda-meta/state")
"""Where conda looks for what to activate."""
ENTRYPOINT = (
    "/bin/bash",
    "-c",
    'f=/usr/share/envbuild/activate.sh; [ ! -f $f ] || . $f; exec "$@"',
    "envbuild",
)
"""What sets the scripts' variables in an image from a plain `docker build`, whose ENV cannot know them."""
NO_USER_SITE = "PYTHONNOUSERSITE"


def uses_conda(variables: Mapping[str, str]) -> bool:
    return CONDA_BIN in variables["PATH"].split(":")


def fixed_variables(own: Mapping[str, str], locked: Locked) -> dict[str, str]:
    """Return the variables that need no script, without those that the environment's `own` variables set."""
    variables = {}
    if uses_conda(own):
        variables = {"CONDA_PREFIX": f"/{PREFIX}", "CONDA_DEFAULT_ENV": "base", "CONDA_SHLVL": "1"}
    if variables or (not locked.base and "python3" in locked.section(DEBIAN.name).installed()):
        # Apptainer mounts the home folder, where the host's packages would come before the image's.
        variables[NO_USER_SITE] = "1"
    return {name: value for name, value in variables.items() if name not in own}
