"""A loopback apt repository of real packages, signed with a key made for the test."""

import gzip

import pysequoia

from tests.support.packages import sha256, stanza, tar


class Repository:
    def __init__(self, server):
        self._server = server
        self._secret = pysequoia.Tsk.generate("Test repository")
        self._list = ""
        self.key = str(self._secret.extract_certificate())

    def add(self, name, version, depends="", architecture="amd64"):
        control = f"Package: {name}\nVersion: {version}\nArchitecture: {architecture}\n"
        control += "Maintainer: Test\nDescription: test\n" + (f"Depends: {depends}\n" if depends else "")
        members = {
            "debian-binary": b"2.0\n",
            "control.tar": tar({"./control": control.encode()}),
            "data.tar": tar({f"./usr/share/{name}": version.encode()}),
        }
        content = b"!<arch>\n" + b"".join(
            f"{member:<28}{0:<6}{0:<6}{100644:<8}{len(data):<10}`\n".encode() + data
            for member, data in members.items()
        )
        self._server.files[f"/pool/{name}_{version}.deb"] = content
        self._list += stanza(name, version, content, Architecture=architecture, Depends=depends)

    def publish(
        self,
        top="/dists/bookworm",
        listed="main/binary-amd64/Packages.gz",
        detached=False,
        pack=gzip.compress,
    ):
        packed = pack(self._list.encode())
        release = f"SHA256:\n {sha256(packed)} {len(packed)} {listed}\n".encode()
        mode = pysequoia.SignatureMode.DETACHED if detached else pysequoia.SignatureMode.CLEAR
        signed = pysequoia.sign(self._secret.signer(), release, mode=mode)
        files = {"Release": release, "Release.gpg": signed} if detached else {"InRelease": signed}
        self._server.files |= {f"{top}/{name}": data for name, data in (files | {listed: packed}).items()}
