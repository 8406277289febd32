"""Small files of each package manager's format, which pin six 1.15.0 and Python 3.8."""

import json
import textwrap

from pypi_simple import PYPI_SIMPLE_ENDPOINT

WHEEL = "six-1.15.0-py3-none-any.whl"
WHEEL_URL = f"https://files.example.org/packages/ee/ff/{'0' * 60}/{WHEEL}"
CHANNEL = "https://conda.example.org/conda-forge"
PYTHON_URL = f"{CHANNEL}/linux-64/python-3.8.5-0.tar.bz2"

_SAMPLES = {
    "uv.lock": """
        version = 1
        requires-python = "==3.8.*"

        [[package]]
        name = "demo"
        version = "1"
        source = { editable = "." }
        dependencies = [{ name = "six" }]

        [[package]]
        name = "six"
        version = "1.15.0"
        source = { registry = "<index>" }
        wheels = [{ url = "<url>", hash = "sha256:<hash>" }]
        """,
    "poetry.lock": """
        [[package]]
        name = "six"
        version = "1.15.0"
        groups = ["main"]
        files = [{file = "<wheel>", hash = "sha256:<hash>"}]

        [metadata]
        lock-version = "2.1"
        python-versions = "~3.8"
        """,
    "1.1-poetry.lock": """
        [[package]]
        name = "six"
        version = "1.15.0"
        category = "main"

        [metadata]
        lock-version = "1.1"
        python-versions = "~3.8"

        [metadata.files]
        six = [{file = "<wheel>", hash = "sha256:<hash>"}]
        """,
    "0.12-poetry.lock": """
        [[package]]
        category = "main"
        name = "six"
        version = "1.15.0"

        [metadata]
        python-versions = "~3.8"

        [metadata.hashes]
        six = ["<hash>"]
        """,
    "Pipfile.lock": json.dumps(
        {
            "_meta": {"requires": {"python_version": "3.8"}, "sources": [{"name": "pypi", "url": "<index>"}]},
            "default": {"six": {"hashes": ["sha256:<hash>"], "index": "pypi", "version": "==1.15.0"}},
            "develop": {"pytest": {"version": "==6"}},
        },
        indent=4,
    ),
    "pylock.toml": """
        lock-version = "1.0"
        created-by = "test"
        requires-python = "==3.8.*"

        [[packages]]
        name = "six"
        version = "1.15.0"
        wheels = [{ url = "<url>", hashes = { sha256 = "<hash>" } }]
        """,
    "pixi.lock": """
        version: 6
        environments:
          default:
            channels:
            - url: <channel>/
            indexes:
            - <index>
            packages:
              linux-64:
              - conda: <python>
              - pypi: <url>
        packages:
        - conda: <python>
          sha256: <python-hash>
        - pypi: <url>
          name: six
          version: 1.15.0
          sha256: <hash>
        """,
    "conda-lock.yml": """
        version: 1
        metadata:
          channels:
          - url: conda-forge
        package:
        - name: python
          version: 3.8.5
          manager: conda
          platform: linux-64
          url: <python>
          hash:
            sha256: <python-hash>
        - name: six
          version: 1.15.0
          manager: pip
          platform: linux-64
          url: <url>
          hash:
            sha256: <hash>
        """,
    "Pipfile": """
        [packages]
        six = "==1.15.0"
        pywin32 = {version = "*", sys_platform = "== 'win32'"}
        [dev-packages]
        pytest = "*"
        [requires]
        python_version = "3.8"
        """,
    "pixi.toml": """
        [workspace]
        channels = ["conda-forge"]
        platforms = ["linux-64", "win-64"]
        [dependencies]
        python = "3.8.*"
        [pypi-dependencies]
        six = "==1.15.0"
        [target.win-64.dependencies]
        vc = "*"
        """,
    "pyproject.toml": """
        [project]
        name = "demo"
        requires-python = ">=3.7,<3.9"
        dependencies = ["six==1.15.0"]
        optional-dependencies = {test = ["pytest"]}
        """,
    "poetry/pyproject.toml": """
        [tool.poetry.dependencies]
        python = "~3.8"
        six = "1.15.0"
        [tool.poetry.group.dev.dependencies]
        pytest = "*"
        """,
    "pixi/pyproject.toml": """
        [project]
        name = "demo"
        requires-python = "==3.8.*"
        dependencies = ["six==1.15.0"]
        [tool.pixi.workspace]
        channels = ["conda-forge"]
        [tool.pixi.pypi-dependencies]
        demo = {path = ".", editable = true}
        """,
}
NAMES = list(_SAMPLES)
LOCKS = [name for name, text in _SAMPLES.items() if "<hash>" in text]


def sample(name, sha256="a" * 64, python_sha256="b" * 64):
    values = {"index": PYPI_SIMPLE_ENDPOINT, "url": WHEEL_URL, "wheel": WHEEL, "hash": sha256}
    values |= {"channel": CHANNEL, "python": PYTHON_URL, "python-hash": python_sha256}
    text = textwrap.dedent(_SAMPLES[name]).lstrip("\n")
    for key, value in values.items():
        text = text.replace(f"<{key}>", value)
    return text


def uv_package(name, version="1", *lines, source=f'registry = "{PYPI_SIMPLE_ENDPOINT}"'):
    return "\n".join(
        ["[[package]]", f'name = "{name}"', f'version = "{version}"', f"source = {{ {source} }}", *lines, ""]
    )


def uv_lock(dependencies, *packages, head='requires-python = ">=3.8"'):
    """A lock whose project has the dependencies, which are TOML and may go on with more of its tables."""
    project = uv_package("demo", "1", f"dependencies = {dependencies}", source='virtual = "."')
    return "\n".join(["version = 1", head, project, *packages])


def conda_lock(*packages, platform="linux-64"):
    """Each package is a file's address and its hashes, with any other keys."""
    entries = [
        {"name": url.rpartition("/")[2].rsplit("-", 2)[0], "version": "1", "manager": "conda"}
        | {"platform": platform, "url": url, "hash": hashes}
        | (others[0] if others else {})
        for url, hashes, *others in packages
    ]
    return json.dumps({"metadata": {"channels": ["conda-forge"]}, "package": entries}, indent=1)


def pip_of(stack, name, more=""):
    """The pip requirements that an environment with one file is planned with."""
    environment = stack.plan(f"environments: {{a: {{requirements: '{name}', {more}}}}}")["a"]
    return [spec for layer in environment.layers for spec in layer.settings.pip]
