"""Let dpkg, micromamba and pip install locked files, for comparison with envbuild's unpacking."""

import io
import re

from envbuild.engine.container import container
from envbuild.engine.options import ContainerOptions
from envbuild.store import tarstream
from tests.support import tools

# Each installer writes its records in its own way. Bytecode differs with what was compiled before it.
_RECORDS = re.compile(
    r".*/__pycache__(/.*)?|/opt/conda/conda-meta/.*|.*\.dist-info/(RECORD|INSTALLER|REQUESTED|direct_url\.json)"
)


def unexplained(differences, launchers=()):
    """`launchers` are entry points, whose text is each installer's own."""
    return [
        (one.path, one.change)
        for one in differences
        if not _RECORDS.fullmatch(one.path)
        and not (one.path in launchers and one.change.startswith("content"))
    ]


def micromamba():
    return tools.installed("micromamba") / "micromamba"


def run(engine, image, script, files=(), *, commit=None):
    """Run a script with `files` (paths by name) in /inputs, and return its output. `commit` is a tag."""
    output = io.BytesIO()
    with container(
        engine, image, ["bash", "-ec", script], ContainerOptions(anonymous_volumes=("/inputs",))
    ) as box:
        members = (chunk for name, path in dict(files).items() for chunk in tarstream.file(name, path, 0o755))
        box.put(members, "/inputs")
        assert box.run(None, output) == 0, output.getvalue().decode()[-3000:]
        if commit:
            engine.api.commit(box.name, *commit.split(":"))
    return output.getvalue().decode()
