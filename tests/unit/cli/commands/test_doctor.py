import json
import shutil
import subprocess
import sys

import pytest

from tests.conftest import Cli

NVML = """
#include <string.h>
int nvmlInitWithFlags(int flags) { return 0; }
int nvmlShutdown(void) { return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 2; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **handle) { *handle = handle; return index ? 4 : 0; }
int nvmlDeviceGetName(void *handle, char *name, unsigned size) { strcpy(name, "RTX 3090"); return 0; }
int nvmlSystemGetDriverVersion(char *text, unsigned size) { strcpy(text, "470.57.02"); return 0; }
int nvmlDeviceGetCudaComputeCapability(void *handle, int *a, int *b) { *a = 8; *b = 6; return 0; }
"""


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="it compiles a stand-in driver")
def test_the_command_reads_the_driver_and_reports_without_an_engine(cli, server, tmp_path):
    library = tmp_path / "libnvidia-ml.so.1"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=NVML, text=True, check=True)
    mirrors = dict.fromkeys(("debian", "conda-forge", "pypi"), server.url)
    (tmp_path / "config.yaml").write_text(json.dumps({"defaults": False, "mirrors": mirrors}))
    cli.variables |= {"LD_LIBRARY_PATH": str(tmp_path), "DOCKER_HOST": f"unix://{tmp_path}/none"}
    cli.variables |= {"ENVBUILD_ENGINE": "docker"}
    cli.write("environments: {old: {components: {cuda: 10.1}}, new: {components: {cuda: 11.1}}}")
    report = json.loads(cli("doctor", "old", "--json", status=3).stdout)
    assert report["facts"]["hardware"]["nvidia"]["cards"] == [{"name": "RTX 3090", "capability": "8.6"}]
    failed = {one["subject"] for one in report["verdicts"] if one["status"] == "failed"}
    assert failed >= {"engine", "source", "gpu"}
    assert "-> Use new." in cli("doctor", "old", status=3).stdout
    assert not (cli.folder / "envbuild.lock").exists()


def test_a_vendors_server_is_asked_only_about_an_environment_that_needs_it(stack, server, tmp_path):
    component = (
        f"title: Tool\nsummary: A tool.\nscript: tool.sh\ninputs: {{kit: {{url: {server.url}/vendor/kit}}}}"
    )
    stack.write("components/tool.yaml", component)
    stack.write("components/tool.sh", "true")
    server.files["/vendor/kit"] = b"kit"
    stack.lock("environments: {a: {components: {tool: 1}}}")
    cli = Cli(stack.folder, DOCKER_HOST=f"unix://{tmp_path}/none", ENVBUILD_ENGINE="docker")

    def asked(*names):
        server.requests.clear()
        cli("doctor", *names, status=3)
        return {path.split("/")[1] for path, _ in server.requests}

    assert asked() == {"pool"}
    assert asked("a") == {"pool", "vendor"}
