import secrets

import pytest

from tests.integration.conftest import project_in
from tests.support import registry as registries


@pytest.fixture(scope="package")
def registry_image(tmp_path_factory, engine):
    with project_in(tmp_path_factory.mktemp("registry"), engine) as made:
        made.matrix(registries.MATRIX)
        made("build", "--no-test", "--no-pull")
        yield f"{made.name}:registry"


@pytest.fixture(scope="package")
def registry(registry_image):
    with registries.running(registry_image) as running:
        yield running


@pytest.fixture(scope="package")
def private_registry(registry_image):
    with registries.running(registry_image, ("ada", secrets.token_hex(8))) as running:
        yield running


@pytest.fixture
def user(project):
    """With no login and no registry set, whatever the person who runs the tests has."""
    project.write("{}", "docker/config.json")
    project.variables["DOCKER_CONFIG"] = str(project.folder / "docker")
    project.variables.pop("ENVBUILD_REGISTRY", None)
    return project
