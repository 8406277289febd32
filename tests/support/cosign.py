"""Real cosign with a local key. Its proxy is a loopback server, so it reaches no public service."""

from contextlib import contextmanager

from tests.support import tools
from tests.support.server import Server

WITH_NO_LOG = ("--use-signing-config=false", "--tlog-upload=false")


class Cosign:
    def __init__(self, folder, proxy):
        self._folder = folder
        self.variables = {"HTTPS_PROXY": proxy, "HTTP_PROXY": proxy, "NO_PROXY": "127.0.0.1"}
        self.variables |= {name.lower(): value for name, value in self.variables.items()}
        self("generate-key-pair")
        self.secrets = {"COSIGN_PRIVATE_KEY": (folder / "cosign.key").read_text(), "COSIGN_PASSWORD": "test"}

    def __call__(self, *arguments, **variables):
        variables |= {**self.variables, "COSIGN_PASSWORD": "test", "HOME": str(self._folder)}
        return tools.run("cosign", *arguments, cwd=self._folder, **variables)

    def sign(self, reference):
        self("sign", "--yes", "--key=cosign.key", *WITH_NO_LOG, reference)

    def is_signed(self, reference, **variables):
        try:
            self("verify", "--key=cosign.pub", "--insecure-ignore-tlog", reference, **variables)
        except AssertionError as error:
            assert "no signatures found" in str(error) or "no matching" in str(error)
            return False
        return True


@contextmanager
def with_new_key(folder):
    with Server() as proxy:
        yield Cosign(folder, proxy.url)
    assert proxy.requests == []
