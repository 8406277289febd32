"""Compare current recipes with the digests in a lock, which 0.1.0 computed differently."""

from dataclasses import dataclass
from pathlib import Path

from envbuild import __version__, legacy
from envbuild.lock.model import Locked
from envbuild.plan.model import Environment
from envbuild.render.recipe import recipe_digest, render


@dataclass(frozen=True)
class LockedRecipes:
    """Computes recipe digests for a lock, and detects recipes that have changed since it was made."""

    hashes: Path
    """The folder that caches the hashes of the user's files."""

    def digest(self, environment: Environment) -> str:
        return recipe_digest(environment)

    def why_changed(self, environment: Environment, locked: Locked) -> str | None:
        """Return a message that says why the recipe differs from the locked one, or None if it does not."""
        if locked.recipe == self._expected(environment, locked):
            return None
        what = f"its recipe has changed since envbuild {locked.made_by} made the lock (this is {__version__})"
        if locked.made_by in (__version__, legacy.VERSION):
            what = "one of its components has changed since the lock was made"
        return f"{what}, so the image will not have the same bytes"

    def _expected(self, environment: Environment, locked: Locked) -> str:
        """Return the digest that the lock should have.

        For a lock made by 0.1.0 this is that version's digest, so the lock stays valid for as long as it
        would have under 0.1.0.
        """
        if locked.made_by != legacy.VERSION:
            return recipe_digest(environment)
        from envbuild.legacy import keys

        return keys.recipe_digest(environment, locked, render(environment, locked, self.hashes), self.hashes)
