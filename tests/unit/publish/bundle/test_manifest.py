"""What a bundle keeps of the plan."""

from envbuild.publish.bundle import manifest
from envbuild.publish.outline import load_environment
from envbuild.workspace import open_workspace
from tests.support.packages import sha256


def keep(content):
    return sha256(content if isinstance(content, bytes) else content.read_bytes())


def test_a_bundled_check_gets_the_hardware_that_the_components_ask_for(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(cli.folder)
    with open_workspace(None) as workspace:
        for environment in workspace.plan.select(["lite-ndk-r20b", "gpu-cuda101"]):
            saved = manifest.save(environment, workspace.recipe(environment), keep)
            read = manifest.SavedEnvironment.model_validate_json(saved.model_dump_json())
            bundled = load_environment(environment.name, read, lambda name, _sha256: tmp_path / name)
            assert any(needs.gpu or needs.adb for needs in environment.host_needs)
            assert bundled.host_needs == environment.host_needs
