from dataclasses import replace

from envbuild.engine.host.nvidia import find_toolkit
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
