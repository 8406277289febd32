"""The stage that holds the models and data sets which have `layer: true`."""

from envbuild.base.paths import DATA
from envbuild.plan.model import Environment, Layer
from envbuild.render.model import Stage
from envbuild.render.step_factory import RecipeSteps
from envbuild.sources.huggingface import cache as hub_cache
from envbuild.sources.steps import CopiedFile, Copy, Download, LayerSteps, Step


def data_stage(layer: Layer, environment: Environment, steps: RecipeSteps) -> Stage:
    """Return a stage with a layer for each large file, and one for the rest.

    The layers are streamed from the downloads, so the store has no second copy.
    """
    data = {name: steps.locked.data[name] for name in sorted(layer.data)}
    files = [
        Download(f"{DATA[1:]}/{name}/{path}", file)
        for name in data
        for path, file in data[name].by_path.items()
    ]
    rest: list[Step] = [one for one in files if not steps.is_large(one.file)]
    models = {name: (one.request, one.files) for name, one in data.items() if hub_cache.is_model(one.request)}
    if models and hub_cache.variables(environment.variables):
        entries = {f"{hub_cache.FOLDER[1:]}/{path}": one for path, one in hub_cache.entries(models).items()}
        copied = (
            steps.text(path, one) if isinstance(one, str) else CopiedFile(path, target=one.target)
            for path, one in entries.items()
        )
        rest.append(Copy(tuple(copied)))
    large = [LayerSteps((one,)) for one in files if steps.is_large(one.file)]
    return Stage(layer.name, layer.summary, (*large, LayerSteps(tuple(rest))) if rest else tuple(large))
