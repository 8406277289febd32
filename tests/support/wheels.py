"""Wheels with any files, and with true records of them."""

import base64
import hashlib

from tests.support.components import zip_of


def installed_files(name, files, *requires):
    """The files that a wheel puts into site-packages, by path."""
    about = f"{name.replace('-', '_')}-1.0.dist-info"
    needs = "".join(f"Requires-Dist: {one}\n" for one in requires)
    files = {
        **files,
        f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n{needs}",
        f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    hashes = {path: hashlib.sha256(text.encode()).digest() for path, text in files.items()}
    rows = (
        f"{path},sha256={base64.urlsafe_b64encode(one).decode().rstrip('=')},1\n"
        for path, one in hashes.items()
    )
    return files | {f"{about}/RECORD": "".join(rows)}


def write_wheel(folder, name, files):
    """Returns the wheel's path as a matrix names it."""
    filename = f"{name.replace('-', '_')}-1.0-py3-none-any.whl"
    (folder / filename).write_bytes(zip_of(installed_files(name, files)))
    return f"./{filename}"
