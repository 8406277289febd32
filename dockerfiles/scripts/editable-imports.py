"""Under `envbuild run`, import each editable project from the user's folder and not from /opt/src/NAME.

What the build made, such as a compiled extension, exists only in the image's copy, and is still found there.
A .pth file imports this module as Python starts. It must run on Python 2.7 too.

The files beside it have NUL between their values. `mounts` has triples of a project's name, a
folder in the container, and the path under the project that the folder shows. A project's first triple is
for the whole of it. `NAME.sources` lists the paths that the project had before it was built, and
`started` has the time at which the run began.
"""

import os
import sys
import types  # noqa: F401 (for a type comment)

HERE = os.path.dirname(os.path.abspath(__file__))
IN_IMAGE = "/opt/src"


def read(path):
    # type: (str) -> bytes
    with open(path, "rb") as file:
        return file.read()


def values(name):
    # type: (str) -> list[str]
    decode = getattr(os, "fsdecode", str)
    return [decode(one) for one in read(os.path.join(HERE, name)).split(b"\0")]


def names_in(folder):
    # type: (str) -> list[str]
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return [name for name in names if name != "__pycache__" and not name.endswith((".pyc", ".egg-info"))]


def under(path, folder):
    # type: (str, str) -> str | None
    """Return the path relative to the folder, or None if it is not in there."""
    return path[len(folder) + 1 :] if (path + "/").startswith(folder + "/") else None


def is_module(path):
    # type: (str) -> bool
    """Return whether Python imports the file. A package opens any other by its path."""
    if not path.endswith(".so") or not os.path.getsize(path):
        return path.endswith((".py", ".pyi"))
    import mmap

    start = ("init" if sys.version_info[0] == 2 else "PyInit_") + os.path.basename(path).split(".")[0]
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ).find(start.encode() + b"\0") >= 0


class Project(object):
    """One editable project. Its methods take paths that are relative to it."""

    def __init__(self, name, folder):
        # type: (str, str) -> None
        self.name, self.folder, self.image = name, folder, os.path.join(IN_IMAGE, name)
        self._sources = set()  # type: set[str]
        self._merged = ""

    def sources(self):
        # type: () -> set[str]
        self._sources = self._sources or set(values(self.name + ".sources"))
        return self._sources

    def built(self, path):
        # type: (str) -> list[str]
        """Return the files that the build made, at or under the path."""
        full = os.path.join(self.image, path)
        if os.path.islink(full) or not os.path.isdir(full):
            return [path] if os.path.isfile(full) and path not in self.sources() else []
        return [file for name in names_in(full) for file in self.built(os.path.join(path, name))]

    def original(self, path):
        # type: (str) -> str | None
        """Return the folder that the build copied a package from, as it does for a renaming `package_dir`."""
        sources, image = self.sources(), self.image
        if path in sources or not os.path.isfile(os.path.join(image, path, "__init__.py")):
            return None
        copies = []
        for folder in sorted(
            os.path.dirname(one) for one in sources if os.path.basename(one) == "__init__.py"
        ):
            names = [one for one in names_in(os.path.join(image, folder)) if one.endswith(".py")]
            pairs = [(os.path.join(image, folder, one), os.path.join(image, path, one)) for one in names]
            if all(os.path.isfile(copy) and read(copy) == read(source) for source, copy in pairs):
                copies.append((len(names), folder))
        return max(copies)[1] if copies else None

    def locate(self, parent, name):
        # type: (str, str) -> str | None
        """Return the folder to import a module of `parent` from, or None if that is the user's own."""
        image, own = os.path.join(self.image, parent), os.path.join(self.folder, parent)
        path = os.path.join(parent, name)
        if os.path.isdir(os.path.join(image, name)):
            built = self.built(path)
            if built and not os.path.isdir(os.path.join(own, name)) and path in self.sources():
                return None
            if self.original(path) is not None or not all(
                is_module(os.path.join(self.image, one)) for one in built
            ):
                return os.path.join(self.merged(), parent)
            if built and not os.path.isdir(os.path.join(own, name)):
                return image
        for file in names_in(image):
            is_candidate = file.split(".")[0] == name and file.endswith((".so", ".py"))
            if is_candidate and self.is_from_image(os.path.join(parent, file)):
                return image
        return None

    def is_from_image(self, path):
        # type: (str) -> bool
        """Return whether the build made the file, and the user's folder has nothing that replaces it."""
        own = os.path.join(self.folder, path)
        if path in self.sources() or not path.endswith(".so"):
            return path not in self.sources() and not os.path.lexists(own)
        # An extension that is left from an old build must not win, but one that is built in this run does.
        if os.path.exists(own) and os.path.getmtime(own) > float(values("started")[0]):
            return False
        # Cython also compiles plain modules.
        module = os.path.join(os.path.dirname(path), os.path.basename(path).split(".")[0] + ".py")
        now, then = os.path.join(self.folder, module), os.path.join(self.image, module)
        return not (os.path.isfile(now) and os.path.isfile(then) and read(now) != read(then))

    def merged(self):
        # type: () -> str
        """Return a folder of links that has the built files beside the user's, for `dirname(__file__)`."""
        if not self._merged:
            token = "".join("%02x" % byte for byte in bytearray(os.urandom(6)))
            merged = "/tmp/envbuild-%s-%s" % (self.name, token)
            self._merge(merged, "", self.folder)
            self._merged = merged
        return self._merged

    def _merge(self, target, path, own):
        # type: (str, str, str) -> None
        os.mkdir(target)
        image = os.path.join(self.image, path)
        for name in set(names_in(own) + names_in(image)):
            inner, link, source = (
                os.path.join(path, name),
                os.path.join(target, name),
                os.path.join(own, name),
            )
            built = self.built(inner)
            if built and built != [inner]:
                original = self.original(inner)
                self._merge(link, inner, source if original is None else os.path.join(self.folder, original))
            elif built and (
                not os.path.lexists(source) or (name.endswith(".so") and self.is_from_image(inner))
            ):
                if not name.endswith(".so") or self.is_from_image(inner):
                    os.symlink(os.path.join(image, name), link)
            elif os.path.lexists(source):
                os.symlink(source, link)
        # What a program wrote here would be lost with the container.
        os.chmod(target, 0o555)


if sys.version_info[0] == 2:
    from pkgutil import ImpImporter as FolderFinder

    LOADERS = ()
else:
    from importlib import machinery
    from importlib.machinery import FileFinder as FolderFinder

    LOADERS = (
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    )


class Finder(FolderFinder):
    """Finds the modules of one of the user's folders, and those that the build added to it."""

    def __init__(self, folder, project, parent):
        # type: (str, Project, str) -> None
        FolderFinder.__init__(self, folder, *LOADERS)
        self.project, self.parent = project, parent

    def _elsewhere(self, fullname):
        # type: (str) -> FolderFinder | None
        folder = self.project.locate(self.parent, fullname.rpartition(".")[2])
        return FolderFinder(folder.rstrip("/"), *LOADERS) if folder else None

    def find_spec(self, fullname, target=None):
        # type: (str, types.ModuleType | None) -> machinery.ModuleSpec | None
        return FolderFinder.find_spec(self._elsewhere(fullname) or self, fullname, target)

    if sys.version_info[0] == 2:

        def find_module(self, fullname, path=None):
            return FolderFinder.find_module(self._elsewhere(fullname) or self, fullname)


def install():
    # type: () -> None
    fields = values("mounts")
    triples = list(zip(fields[::3], fields[1::3], fields[2::3]))
    projects = {name: Project(name, folder) for name, folder, _ in reversed(triples)}
    mounts = [(folder, projects[name], path) for name, folder, path in triples]
    # One project may be inside another.
    mounts.sort(key=lambda mount: (-len(mount[0]), len(mount[2])))

    def finder_for(entry):
        # type: (str) -> Finder
        for folder, project, path in mounts if os.path.isdir(entry or ".") else ():
            rest = under(os.path.abspath(entry), folder)
            if rest is not None:
                return Finder(entry, project, os.path.join(path, rest).rstrip("/"))
        raise ImportError("not a folder of an editable project")

    for project in projects.values():
        if not names_in(project.folder):
            message = "envbuild: the engine did not mount %s, so it is imported as it was built\n"
            sys.stderr.write(message % project.name)
            continue
        for index, entry in enumerate(sys.path):
            rest = under(entry, project.image)
            if rest is not None:
                sys.path[index] = os.path.join(project.folder, rest).rstrip("/")
    sys.path_hooks.insert(0, finder_for)
    sys.path_importer_cache.clear()
    # Bytecode would litter the user's folder, and would hide an edit that is made within the same second.
    sys.dont_write_bytecode = True


install()
