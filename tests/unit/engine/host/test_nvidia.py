from dataclasses import replace

import pytest

from envbuild.engine.host.nvidia import find_toolkit, why_podman_cannot
from envbuild.engine.info import EngineFacts

DOCKER = EngineFacts("Docker", "20.10")
PODMAN = EngineFacts("Podman", "5.8", rootless=True)


def test_the_toolkit_is_dockers_runtime_or_a_cdi_file(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert find_toolkit(replace(DOCKER, runtimes=("nvidia",)), [tmp_path]) == "hook"
    assert find_toolkit(replace(DOCKER, in_desktop=True), [tmp_path]) == "hook"
    assert find_toolkit(PODMAN, [tmp_path / "absent", tmp_path]) is None
    (tmp_path / "nvidia.yaml").write_text("kind: nvidia.com/gpu\n")
    assert find_toolkit(PODMAN, [tmp_path]) == "cdi"


@pytest.mark.parametrize(
    ("podman", "cdi", "words"),
    [
        ("3.4.4", "cdiVersion: 0.3.0", "too old"),
        ("4.3.1", "cdiVersion: 0.5.0", None),
        ("4.9.3", '{"cdiVersion": "0.6.0"}', None),
        ("4.9.3", "cdiVersion: 0.7.0", "reads only up to 0.6"),
        ("5.4.2", "cdiVersion: '1.0.0'", "reads only up to 0.8"),
        ("5.10.0-dev", "cdiVersion: 1.0.0", None),
    ],
)
def test_an_old_podman_is_not_said_to_pass_gpus_on_unless_it_can(tmp_path, podman, cdi, words):
    (tmp_path / "nvidia.yaml").write_text(f"{cdi}\nkind: nvidia.com/gpu\n")
    engine = replace(PODMAN, version=podman)
    assert find_toolkit(engine, [tmp_path]) == (None if words else "cdi")
    trouble = why_podman_cannot(engine, [tmp_path])
    assert words in trouble[0] if words else trouble is None
