"""Old records of a channel have an MD5 and no SHA-256."""

import json

from envbuild.base import paths

MATRIX = "environments: {a: {conda: [zlib]}}"


def test_a_file_with_only_an_md5_is_locked_by_its_own_sha256(stack):
    expected = stack.conda.add("zlib", "1", sha256=None)
    assert stack.lock(MATRIX).section("conda").installed()["zlib"].sha256 == expected


def test_a_file_that_does_not_match_its_md5_is_not_locked(stack):
    stack.conda.add("zlib", "1", sha256=None, md5="0" * 32)
    assert "MD5" in stack.refusal(MATRIX)


def test_a_file_with_no_checksum_is_not_locked(stack):
    stack.conda.add("zlib", "1", sha256=None, md5=None)
    assert "no checksum for zlib-1" in stack.refusal(MATRIX)


def test_a_private_channel_that_refuses_is_not_replaced_by_its_public_namesake(stack, server, monkeypatch):
    stack.conda.add("zlib", "1")
    server.tricks["/corp/linux-64/repodata.json.zst"] = [lambda asker: asker.reply(401)]
    settings = json.loads(paths.config_file().read_text())
    settings["mirrors"]["corp"] = f"{server.url}/corp"
    # Whatever is asked of another host arrives at the server, as its proxy.
    paths.config_file().write_text(json.dumps(settings | {"defaults": True, "proxy": server.url}))
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "127.0.0.1")
    for name in ("CONDA_CHANNEL_ALIAS", "CONDARC"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(stack.folder))
    refusal = stack.refusal("environments: {a: {conda: ['corp::zlib']}}")
    assert "HTTP 401" in refusal and "https:" not in refusal
