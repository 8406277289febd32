"""Work out how a CI runner can install the same envbuild as the one that is running."""

import json
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.requirements import InvalidRequirement, Requirement

from envbuild import __version__
from envbuild.base import paths
from envbuild.base.diagnostics import notice, warn
from envbuild.net.urls import strip_credentials


def requirement(root: Path) -> str:
    """Return the argument for `pip install`. `root` is the git repository that the runner checks out."""
    if paths.PACKAGE.parent == root:
        return "."
    try:
        origin = json.loads(metadata.distribution("envbuild").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        origin = {}
    # An installer records no address for a package that it found by name.
    address = urlsplit(str(origin.get("url", "file:")))
    if address.scheme == "file":
        return _committed_wheel(Path(url2pathname(address.path)).resolve(), root)
    url = strip_credentials(str(origin["url"]))
    if source := origin.get("vcs_info"):
        return f"{source['vcs']}+{url}@{source['commit_id']}"
    return url


def warn_if_by_name(install: str) -> None:
    """Warn if pip would look `install` up on an index, where the name may belong to someone else."""
    with suppress(InvalidRequirement):
        if not Requirement(install).url and not install.endswith((".whl", ".tar.gz", ".zip")):
            warn(
                "install-by-name",
                f"the jobs will look up {install} on a package index, and can publish images. "
                "envbuild is not released on PyPI, where anyone may take its name. Give a wheel's path or "
                "git+URL, unless the runners use only an index of your own.",
            )


def _committed_wheel(origin: Path, root: Path) -> str:
    """Return the path of envbuild's wheel in the repository, and ask the user to commit one if needed.

    A package name would be unsafe: on an index it may belong to someone else, and the jobs can publish
    images.
    """
    if origin.suffix == ".whl" and origin.is_relative_to(root):
        return f"./{origin.relative_to(root).as_posix()}"
    wheel = f"./ci/envbuild-{__version__}-py3-none-any.whl"
    notice(
        "commit-wheel",
        f"This envbuild came from no address that CI can reach. Commit its wheel as {wheel}, "
        "which `pip wheel --no-deps -w ci CLONE` makes from a clone of envbuild. "
        "Or run this again with --force and --install git+URL.",
    )
    return wheel
