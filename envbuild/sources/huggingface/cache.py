"""A Hugging Face cache that holds only links to locked models, so that code can load them by name."""

from collections.abc import Mapping
from dataclasses import dataclass

from envbuild.base.paths import DATA
from envbuild.sources.huggingface import DATASETS, HUGGING_FACE, repository_of
from envbuild.sources.model import DataRequest
from envbuild.store.artifact import Artifact

FOLDER = f"{DATA}/.huggingface"
_OFFLINE = "HF_HUB_OFFLINE"
# Without the offline mode, a library would follow the branch to a newer commit than the locked one.
_VARIABLES = {"HF_HUB_CACHE": FOLDER, "HUGGINGFACE_HUB_CACHE": FOLDER, _OFFLINE: "1"}


@dataclass(frozen=True)
class Link:
    target: str


def is_model(request: DataRequest) -> bool:
    return request.source == HUGGING_FACE.name and not request.spec.startswith(DATASETS)


def variables(own: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that select the cache, or none if the user's `own` ask for the Hub or another."""
    is_online = own.get(_OFFLINE, "1").upper() not in ("1", "ON", "YES", "TRUE")
    has_another = "HF_HOME" in own or any(
        own.get(name, value) != value for name, value in _VARIABLES.items() if name != _OFFLINE
    )
    return {} if is_online or has_another else dict(_VARIABLES)


def entries(models: Mapping[str, tuple[DataRequest, tuple[Artifact, ...]]]) -> dict[str, str | Link]:
    """Return the text or the link at each path of the cache. `models` has their names under `data`.

    Code that gives no revision asks for `main`. That is the model's first entry, unless another asks for it.
    """
    # Old versions of transformers try to write this file if it is missing.
    found: dict[str, str | Link] = {"version.txt": "1"}
    for name, (request, files) in sorted(models.items(), key=lambda one: bool(one[1][0].revision)):
        commit, root = files[0].version, f"models--{repository_of(files[0]).replace('/', '--')}"
        for branch in {"main", request.revision or "main"} - {commit}:
            found.setdefault(f"{root}/refs/{branch}", commit)
        for path in map(HUGGING_FACE.path_in_folder, files):
            found.setdefault(f"{root}/snapshots/{commit}/{path}", Link(f"{DATA}/{name}/{path}"))
    return dict(sorted(found.items()))
