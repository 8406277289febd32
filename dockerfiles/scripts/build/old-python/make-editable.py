"""Turn a built wheel into an editable install on Python 2.7 or 3.5.

The result is that of ../editable.py, which these Pythons cannot run, and which is in the key of other images.
"""

import os
import shutil
import sys
import zipfile

# How setuptools' -nspkg.pth files find the folder that a namespace package is in.
SITE_FOLDER = b"sys._getframe(1).f_locals['sitedir']"


def is_payload(name):
    # type: (str) -> bool
    return not name.split("/")[0].endswith((".dist-info", ".data", ".pth"))


def make_parent(path):
    # type: (str) -> None
    if not os.path.isdir(os.path.dirname(path)):
        os.makedirs(os.path.dirname(path))


def main(path, source, subdirectory, target, staged):
    # type: (str, str, str, str, str) -> None
    make_parent(staged + target)
    shutil.move(source, staged + target)
    project = os.path.join(staged + target, subdirectory)
    with zipfile.ZipFile(path) as wheel:
        members = {name: wheel.read(name) for name in wheel.namelist() if not name.endswith("/")}
    payload = {name: members.pop(name) for name in list(members) if is_payload(name)}
    # Imports start from the folder that holds the most of what the wheel does.
    root = max(
        ["."] + sorted(os.listdir(project)),
        key=lambda folder: sum(os.path.exists(os.path.join(project, folder, name)) for name in payload),
    )
    for name, content in payload.items():
        made = os.path.join(project, root, name)
        # Compiled extensions, and whatever else the build made.
        if not os.path.exists(made):
            make_parent(made)
            with open(made, "wb") as file:
                file.write(content)
    folder = os.path.normpath(os.path.join(target, subdirectory, root))
    pointer = "__editable__." + os.path.basename(target) + ".pth"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(pointer, folder + "\n")
        for name, content in sorted(members.items()):
            if name.endswith(".dist-info/RECORD"):
                lines = [
                    line for line in content.decode("utf-8").splitlines() if not is_payload(line.strip('"'))
                ]
                content = "".join(line + "\n" for line in lines + [pointer + ",,"]).encode("utf-8")
            elif name.endswith("-nspkg.pth"):
                content = content.replace(SITE_FOLDER, repr(folder).encode("utf-8"))
            wheel.writestr(name, content)


if __name__ == "__main__":
    main(*sys.argv[1:])
