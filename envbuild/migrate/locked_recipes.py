"""Compare current recipes with the digests in a lock, which earlier releases computed differently."""

from dataclasses import dataclass
from pathlib import Path

from envbuild import __version__
from envbuild import migrate as legacy
from envbuild.base.hashing import digest
from envbuild.lock.model import Locked
from envbuild.plan.model import Environment
from envbuild.render.recipe import component_parts, has_old_python, own_components_digest, recipe_digest

# The layer format of 0.2.0 and the hash of its scripts, and the hash of those for old Pythons.
_CODE_OF_0_2 = ("3", "d5dc7debf979ddac912deb01222e0b997f7fd5d81d9e5b54231e84a5d9b1c450")
_OLD_PYTHON_CODE_OF_0_2 = "d31c305f4ced7e8ad7fa6481fea403f04457e996aa8138fc45773501eef2791a"


@dataclass(frozen=True)
class LockedRecipes:
    """Computes recipe digests for a lock, and detects recipes that have changed since it was made."""

    hashes: Path
    """The folder that caches the hashes of the user's files."""

    def digests(self, environment: Environment) -> tuple[str, str]:
        return recipe_digest(environment), own_components_digest(environment)

    def why_stale(self, environment: Environment, locked: Locked) -> str | None:
        """Say so if a component has changed, unless it is only envbuild's version that has."""
        if locked.made_by == __version__ or locked.is_before_0_3:
            is_changed = locked.recipe != _expected(environment, locked)
        else:
            is_changed = locked.own_components != own_components_digest(environment)
        return "one of its components has changed since the lock was made" if is_changed else None

    def why_changed(self, environment: Environment, locked: Locked) -> str | None:
        """Return a message that says why the recipe differs from the locked one, or None if it does not."""
        if locked.recipe == _expected(environment, locked):
            return None
        upgrade = (
            f"its recipe has changed since envbuild {locked.made_by} made the lock (this is {__version__})"
        )
        return f"{self.why_stale(environment, locked) or upgrade}, so the image will not have the same bytes"


def _expected(environment: Environment, locked: Locked) -> str:
    """Return the digest that the lock should have.

    For a lock of 0.1.0 or 0.2.0 this is that release's digest, so the lock stays valid for as long as it
    would have under that release.
    """
    if locked.made_by == legacy.VERSION:
        from envbuild.migrate import keys

        return keys.recipe_digest(environment, locked)
    if locked.is_before_0_3:
        old = [_OLD_PYTHON_CODE_OF_0_2] if has_old_python(environment) else []
        return digest(*_CODE_OF_0_2, *old, *component_parts(environment.layers))
    return recipe_digest(environment)
