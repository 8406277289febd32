"""Build an image again from nothing, and hold it against the one that exists."""

import secrets
import tempfile
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from envbuild.build.builder import Builder, stored_image
from envbuild.build.seal import SCRATCH_REPOSITORY, Image
from envbuild.compare.contents import Difference, differences, read_contents
from envbuild.engine.client import Engine
from envbuild.progress import say
from envbuild.render.model import Recipe
from envbuild.store.fetcher import Fetcher


@dataclass(frozen=True)
class Verification:
    rebuilt_id: str
    fingerprint: str
    rebuilt_fingerprint: str
    compared: str
    """`id`; or `fingerprint` for an image from the Dockerfile, whose layers the engine wrote."""
    matches: bool
    differences: tuple[Difference, ...]


def verify(
    engine: Engine, fetcher: Fetcher, recipe: Recipe, image: Image, expected: str | None = None
) -> Verification:
    by_id = image.method == "direct"
    with ExitStack() as cleanup:
        # Apart from the store and under a name of its own, so that a bad rebuild replaces nothing good.
        scratch = cleanup.enter_context(tempfile.TemporaryDirectory(dir=fetcher.store.folder("partial")))
        tag = f"{SCRATCH_REPOSITORY}-{secrets.token_hex(4)}:rebuilt"
        cleanup.callback(engine.untag, tag)
        builder = cleanup.enter_context(
            closing(Builder(engine, fetcher, no_cache=True, scratch=Path(scratch)))
        )
        rebuilt = builder.build(recipe, tag)
        say(f"{recipe.image}: reading its files")
        again = read_contents(engine, rebuilt, stored_image(recipe, fetcher, builder.trees))
    same_bytes = rebuilt.id == image.id
    contents = again if same_bytes else read_contents(engine, image, stored_image(recipe, fetcher))
    found = list(differences(contents, again, times=by_id))
    if by_id and not same_bytes and not found:
        pairs = zip(image.layer_names, image.layers, rebuilt.layers, strict=False)
        found = [Difference(name, "(tar)", "same files, other bytes") for name, a, b in pairs if a != b]
    if expected not in (None, again.fingerprint):
        found.append(Difference("(all)", "(fingerprint)", f"{expected} was expected"))
    return Verification(
        rebuilt.id,
        contents.fingerprint,
        again.fingerprint,
        "id" if by_id else "fingerprint",
        not found and (same_bytes or not by_id),
        tuple(found),
    )
