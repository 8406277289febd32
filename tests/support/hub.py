"""A loopback stand-in for the part of the Hugging Face Hub that envbuild uses."""

import hashlib
import json
from urllib.parse import unquote, urlsplit

LARGE = (".safetensors", ".bin", ".onnx")


class Hub:
    """Serves repositories on `server`. Large files redirect to `cdn`, and the others to another path."""

    def __init__(self, server, cdn):
        self.url = server.url
        self.server, self.cdn = server, cdn
        self.token = None
        """If it is set, every request needs it."""
        server.always = self._answer

    def commit(self, repository, files, branch="main"):
        """Make these files the whole content of a branch, and return the commit."""
        commit = hashlib.sha1(repr(sorted(files.items())).encode()).hexdigest()
        api = f"/api/{repository}" if repository.startswith("datasets/") else f"/api/models/{repository}"
        about = json.dumps({"id": repository, "sha": commit, "tags": ["license:apache-2.0"]}).encode()
        for path in (f"{api}/revision/{branch}", f"{api}/revision/{commit}", *[api] * (branch == "main")):
            self.server.files[path] = about
        tree = [{"type": "directory", "path": "pooling", "oid": "1" * 40}]
        for name, content in files.items():
            oid = hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()
            tree.append({"type": "file", "path": name, "size": len(content), "oid": oid})
            path, sha256 = f"/{repository}/resolve/{commit}/{name}", hashlib.sha256(content).hexdigest()
            if name.endswith(LARGE):
                tree[-1]["lfs"] = {"oid": sha256, "size": len(content), "pointerSize": 130}
                self.cdn.files[f"/{sha256}"], content = content, f"{self.cdn.url}/{sha256}"
            else:
                self.server.files[f"/cache/{oid}"], content = content, f"/cache/{oid}"
            self.server.files[path] = content
        self.server.files[f"{api}/tree/{commit}"] = json.dumps(tree).encode()
        return commit

    def _answer(self, asker):
        found = self.server.files.get(unquote(urlsplit(asker.path).path))
        if self.token and asker.headers["Authorization"] != f"Bearer {self.token}":
            asker.reply(401, X_Error_Message="Invalid username or password.")
        elif isinstance(found, str):
            asker.reply(302, Location=found)
        else:
            asker.serve()
