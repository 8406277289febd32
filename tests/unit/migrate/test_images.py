"""An image of another release is judged by what it records."""

from dataclasses import dataclass

import pytest

from envbuild.image.archive import digest_of
from envbuild.image.config import INPUTS_LABEL, LAYERS_LABEL, canonical_config
from envbuild.image.lookup import described
from envbuild.migrate.images import Comparison
from envbuild.render import final_files
from envbuild.render.recipe import FORMAT_LABEL, lock_in_image
from envbuild.workspace import open_workspace


@dataclass
class Files:
    texts: dict

    def read(self, path):
        return self.texts.get(path, "").encode()


@pytest.mark.parametrize(
    ("cuda", "driver", "why"),
    [("11.6", "510.39.01", None), ("11.8", "520.61.05", None), ("11.8", "1", "it has other variables")],
)
def test_an_image_may_ask_for_the_driver_that_the_first_release_asked_for(stack, cuda, driver, why):
    stack.conda.add("cudatoolkit", cuda)
    stack.conda.add("cuda-driver-dev_linux-64", "12.0")
    locked = stack.lock(f"environments: {{a: {{components: {{cuda: {cuda}}}}}}}")
    with open_workspace(stack.matrix) as workspace:
        environment = workspace.plan.environments["a"]
        recipe = workspace.recipe(environment)
        variables = {**environment.variables, "NVIDIA_REQUIRE_CUDA": f"cuda>={cuda} driver>={driver}"}
        labels = {**recipe.labels, INPUTS_LABEL: "another", LAYERS_LABEL: "image"}
        del labels[FORMAT_LABEL]
        run = {"Env": list(map("=".join, variables.items())), "Cmd": ["/bin/bash"], "Labels": labels}
        layers, platform = [digest_of(b"")], environment.platform
        image = described("", digest_of(canonical_config(run, layers, platform)), run, layers, str(platform))
        files = Files(final_files.contents(variables, lock_in_image(environment, locked)))
        # No layer is the user's, so neither a builder nor an engine is needed.
        comparison = Comparison(workspace.store, None, None, environment, locked, recipe)
        assert comparison.why_differs(image, files) == why
