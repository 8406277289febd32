"""Render a docker-bake.json for several contexts, so that `docker buildx bake` can build them anywhere."""

import json
import re
from collections.abc import Sequence

from envbuild.plan.model import Environment

FILE = "docker-bake.json"
_ALL = "default"
_PREFIX = '${REGISTRY == "" ? "" : "${REGISTRY}/"}'


def bake_file(environments: Sequence[Environment]) -> str:
    """Return the text of the bake file.

    It expects each context in a folder beside it that is named after the environment.
    """
    targets = {}
    own_names = {one.name for one in environments}
    for one in environments:
        # A target's name cannot hold a dot.
        name = re.sub(r"[^\w-]", "_", one.name)
        while name == _ALL or name in targets or (name != one.name and name in own_names):
            name += "_"
        targets[name] = {
            "context": one.name,
            "tags": [_PREFIX + one.image],
            "platforms": [str(one.platform)],
            "network": "none",
        }
    document = {
        "variable": {"REGISTRY": {"default": ""}},
        "group": {_ALL: {"targets": list(targets)}},
        "target": targets,
    }
    return json.dumps(document, indent=2) + "\n"
