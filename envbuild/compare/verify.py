"""Build an image again from nothing, and hold it against the one that exists."""

import secrets
from dataclasses import dataclass

from envbuild.build.builder import Builder, layer_tag
from envbuild.build.seal import Image
from envbuild.compare.contents import Difference, differences, read_contents
from envbuild.engine.client import Engine
from envbuild.progress import say
from envbuild.render.model import Recipe
from envbuild.store.fetcher import Fetcher

SCRATCH_REPOSITORY = "envbuild-verify"


@dataclass(frozen=True)
class Verification:
    rebuilt_id: str
    fingerprint: str
    rebuilt_fingerprint: str
    compared: str
    """`id` if this engine built the image, since it must then give the same bytes; else `fingerprint`."""
    matches: bool
    differences: tuple[Difference, ...]


def verify(
    engine: Engine, fetcher: Fetcher, recipe: Recipe, image: Image, expected: str | None = None
) -> Verification:
    top = engine.image(layer_tag(recipe.stages[-1]))
    built_here = top is not None and tuple(top["RootFS"]["Layers"]) == image.layers
    # Under names of its own, so that a bad rebuild cannot take the place of the good image.
    scratch = f"{SCRATCH_REPOSITORY}-{secrets.token_hex(4)}"
    try:
        rebuilt = Builder(engine, fetcher, no_cache=True, repository=scratch).build(
            recipe, f"{scratch}:rebuilt"
        )
        say(f"{recipe.image}: reading its files")
        contents = read_contents(engine, image)
        same_bytes = rebuilt.id == image.id
        again = contents if same_bytes else read_contents(engine, rebuilt)
    finally:
        for tag in (f"{scratch}:rebuilt", *(layer_tag(stage, scratch) for stage in reversed(recipe.stages))):
            engine.untag(tag)
    found = list(differences(contents, again, times=built_here))
    if built_here and not same_bytes and not found:
        pairs = zip(recipe.stages[::-1], image.layers[::-1], rebuilt.layers[::-1], strict=False)
        found = [
            Difference(stage.name, "(tar)", "same files, other bytes") for stage, a, b in pairs if a != b
        ]
    if expected not in (None, again.fingerprint):
        found.append(Difference("(all)", "(fingerprint)", f"{expected} was expected"))
    return Verification(
        rebuilt.id,
        contents.fingerprint,
        again.fingerprint,
        "id" if built_here or same_bytes else "fingerprint",
        not found and (same_bytes or not built_here),
        tuple(found),
    )
