"""Turn a built wheel into an editable install: the source goes into the image, and the wheel points at it.

Build back ends only learnt to do this in 2022. Runs on the image's Python, which may be as old as 3.6.
"""

import os
import shutil
import sys
import zipfile


def is_payload(name: str) -> bool:
    top = name.split("/")[0]
    return not top.endswith((".dist-info", ".data", ".pth"))


def import_root(project: str, payload: "list[str]") -> str:
    """The folder of the project that holds the most of what the wheel does."""

    def held(folder: str) -> int:
        return sum(os.path.exists(os.path.join(project, folder, name)) for name in payload)

    return max([".", *sorted(os.listdir(project))], key=held)


def main(path: str, source: str, subdirectory: str, target: str, staged: str) -> None:
    shutil.move(source, staged + target)
    project = os.path.join(staged + target, subdirectory)
    with zipfile.ZipFile(path) as wheel:
        members = [(entry, wheel.read(entry)) for entry in wheel.infolist() if not entry.is_dir()]
    root = import_root(project, [entry.filename for entry, _ in members if is_payload(entry.filename)])
    kept = [(entry, content) for entry, content in members if not is_payload(entry.filename)]
    for entry, content in members:
        made = os.path.join(project, root, entry.filename)
        # Compiled extensions, and whatever else the build made.
        if is_payload(entry.filename) and not os.path.exists(made):
            os.makedirs(os.path.dirname(made), exist_ok=True)
            with open(made, "wb") as file:
                file.write(content)
    pointer = "__editable__." + os.path.basename(target) + ".pth"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(pointer, os.path.normpath(os.path.join(target, subdirectory, root)) + "\n")
        for entry, content in kept:
            if entry.filename.endswith(".dist-info/RECORD"):
                lines = [line for line in content.decode().splitlines() if not is_payload(line.strip('"'))]
                content = "".join(line + "\n" for line in [*lines, pointer + ",,"]).encode()
            wheel.writestr(entry, content)


if __name__ == "__main__":
    os.makedirs(os.path.dirname(sys.argv[5] + sys.argv[4]), exist_ok=True)
    main(*sys.argv[1:])
