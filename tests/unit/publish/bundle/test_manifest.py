"""What a bundle keeps of the plan."""

from envbuild.base import paths
from envbuild.engine.host.android import find_android
from envbuild.plan.model import Plan
from envbuild.publish.bundle import manifest
from envbuild.publish.outline import load_environment, save_outline
from envbuild.workspace import open_workspace
from envbuild.workspace.trust.survey import Survey
from tests.support.adb import adb_server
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


def test_a_bundle_needs_trust_for_a_shipped_components_devices_where_it_would_get_them(tmp_path, monkeypatch):
    with open_workspace(paths.default_matrix()) as workspace:
        saved = save_outline(workspace.plan.environments["lite-ndk-r20b"], keep)
        plan = Plan({"a": load_environment("a", saved, lambda name, _sha256: tmp_path / name)})
        survey = Survey(tmp_path / "a.bundle", plan, workspace.settings)
    for asked in (survey.of_bundle(), survey.of_published(())):
        with adb_server("") as port:
            monkeypatch.setenv("ANDROID_ADB_SERVER_PORT", str(port))
            assert "use Android devices" in "".join(map(str, asked))
    assert find_android().usb_nodes or "Android" not in "".join(map(str, survey.of_bundle()))
