"""Which keys may sign. The packets are put together here, since no tool writes most of them."""

import hashlib

import pysequoia
import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from envbuild.net.retry import Unavailable
from envbuild.sources.debian.signatures import read_keys, verify_detached

CREATED, SIGNED = 1_600_000_000, 1_600_001_000
TEXT = b"Suite: a\n"


def sized(content, width):
    return len(content).to_bytes(width, "big") + content


def packet(tag, body):
    return bytes([0xC0 | tag, 255]) + sized(body, 4)


def part(kind, content):
    """A subpacket. The top bit of its kind makes it critical."""
    return b"\xff" + sized(bytes([kind]) + content, 4)


def number(value):
    return value.bit_length().to_bytes(2, "big") + value.to_bytes((value.bit_length() + 7) // 8, "big")


class Signer:
    def __init__(self):
        self.secret = rsa.generate_private_key(65537, 2048)
        public = self.secret.public_key().public_numbers()
        self.body = b"\4" + CREATED.to_bytes(4, "big") + b"\1" + number(public.n) + number(public.e)
        self.hashed = b"\x99" + sized(self.body, 2)
        self.fingerprint = hashlib.sha1(self.hashed).digest()

    def sign(self, kind, data, parts=b"", *, at=CREATED, forger=None, md5=False):
        code, algorithm = (1, hashes.MD5()) if md5 else (8, hashes.SHA256())
        parts = part(2, at.to_bytes(4, "big")) + part(33, b"\4" + self.fingerprint) + parts
        head = bytes([4, kind, 1, code]) + sized(parts, 2)
        message = data + head + b"\4\xff" + len(head).to_bytes(4, "big")
        value = (forger or self).secret.sign(message, padding.PKCS1v15(), algorithm)
        start = hashlib.new(algorithm.name, message).digest()[:2]
        return head + sized(part(16, self.fingerprint[-8:]), 2) + start + number(int.from_bytes(value, "big"))


PRIMARY, SUBKEY, STRANGER = Signer(), Signer(), Signer()
SIGNS, CERTIFIES = part(27, b"\3"), part(27, b"\1")
SHORT_LIFE, LONG_LIFE = part(9, (10).to_bytes(4, "big")), part(9, (10**6).to_bytes(4, "big"))
LAPSES, MAIN_USER = part(3, (10).to_bytes(4, "big")), part(25, b"\1")
NOTATION = b"\x80\0\0\0\0\3\0\1a@bx"
CRITICAL_NOTATION, CRITICAL_PRIVATE = part(0x80 | 20, NOTATION), part(0x80 | 101, b"x")
LATER = CREATED + 5


def user(parts=SIGNS, name=b"a", kind=0x13, by=PRIMARY, **options):
    signature = by.sign(kind, PRIMARY.hashed + b"\xb4" + sized(name, 4), parts, **options)
    return packet(13, name) + packet(2, signature)


def on_key(parts=b"", kind=0x1F, **options):
    return packet(2, PRIMARY.sign(kind, PRIMARY.hashed, parts, **options))


def on_subkey(parts=SIGNS, kind=0x18, consent=None, **options):
    both = PRIMARY.hashed + SUBKEY.hashed
    parts += part(32, SUBKEY.sign(0x19, both, **(consent or {})))
    return packet(2, PRIMARY.sign(kind, both, parts, **options))


WITH_SUBKEY = user(CERTIFIES) + packet(14, SUBKEY.body)
EXPIRED = user(SIGNS + SHORT_LIFE)
BY_PRIMARY = {
    "plain": (user(), None),
    "extended": (EXPIRED + user(at=LATER), None),
    "with a stranger's signature": (user() + user(by=STRANGER, at=LATER), None),
    "with a keyring's trust packets": (packet(12, b"\0\0") + user() + packet(12, b"\0\0"), None),
    "with an unknown packet": (user() + packet(60, b"x"), None),
    "with no user": (on_key(SIGNS), None),
    "with flags on the key alone": (on_key(SIGNS) + user(b""), None),
    "only certifies": (user(CERTIFIES), "not meant for signing"),
    "no flags": (user(b""), "not meant for signing"),
    "forged": (user(forger=STRANGER), "not valid"),
    "forged extension": (EXPIRED + user(at=LATER, forger=STRANGER), "expired"),
    "forged second user": (EXPIRED + user(name=b"b", at=LATER, forger=STRANGER), "expired"),
    "extended after signing": (EXPIRED + user(at=SIGNED + 1), "expired"),
    "lifetime on the key alone": (on_key(SHORT_LIFE) + user(), "expired"),
    "lifetime on the main user": (
        user(SIGNS + SHORT_LIFE + MAIN_USER) + user(name=b"b", at=LATER),
        "expired",
    ),
    "revoked second user": (
        EXPIRED + user(name=b"b", at=LATER) + user(b"", b"b", 0x30, at=LATER + 1),
        "expired",
    ),
    "two lifetimes": (user(SIGNS + LONG_LIFE + SHORT_LIFE), "expired"),
    "lapsed self-signature": (user(SIGNS + LAPSES), "not valid"),
    "critical self-signature": (user(SIGNS + CRITICAL_PRIVATE), "not valid"),
    "appended revocation": (user() + on_key(kind=0x20), "is revoked"),
}
BY_SUBKEY = {
    "bound": (WITH_SUBKEY + on_subkey(), None),
    "unbound": (WITH_SUBKEY, "not valid"),
    "forged binding": (WITH_SUBKEY + on_subkey(forger=STRANGER), "not valid"),
    "forged consent": (WITH_SUBKEY + on_subkey(consent={"forger": STRANGER}), "not valid"),
    "consent by MD5": (WITH_SUBKEY + on_subkey(consent={"md5": True}), "not valid"),
    "lapsed binding": (WITH_SUBKEY + on_subkey(SIGNS + LAPSES), "not valid"),
    "critical binding": (WITH_SUBKEY + on_subkey(SIGNS + CRITICAL_NOTATION), "not valid"),
    "right withdrawn": (WITH_SUBKEY + on_subkey() + on_subkey(CERTIFIES, at=LATER), "not meant for signing"),
    "misplaced revocation": (on_subkey(b"", 0x28, at=LATER) + WITH_SUBKEY + on_subkey(), "is revoked"),
}


def check(rest_of_key, signature, cause):
    key, signature = packet(6, PRIMARY.body) + rest_of_key, packet(2, signature)

    def by_sequoia():
        certificates, parsed = pysequoia.Cert.split_bytes(key), pysequoia.Sig.from_bytes(signature)
        assert pysequoia.verify(bytes=TEXT, store=lambda _: certificates, signature=parsed).valid_sigs

    if cause:
        with pytest.raises(Unavailable, match=cause):
            verify_detached(TEXT, signature, read_keys(key))
        with pytest.raises(RuntimeError):
            by_sequoia()
    else:
        verify_detached(TEXT, signature, read_keys(key))
        by_sequoia()


@pytest.mark.parametrize(("key", "cause"), BY_PRIMARY.values(), ids=BY_PRIMARY)
def test_a_primary_key_is_judged_as_sequoia_does(key, cause):
    check(key, PRIMARY.sign(0, TEXT, at=SIGNED), cause)


@pytest.mark.parametrize(("key", "cause"), BY_SUBKEY.values(), ids=BY_SUBKEY)
def test_a_subkey_is_judged_as_sequoia_does(key, cause):
    check(key, SUBKEY.sign(0, TEXT, at=SIGNED), cause)


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        (part(20, NOTATION) + part(101, b"x"), None),
        (CRITICAL_NOTATION, "critical part"),
        (CRITICAL_PRIVATE, "critical part"),
        (part(0x80 | 60, b"x"), "no valid signature"),
    ],
)
def test_an_unknown_subpacket_must_not_be_critical(parts, cause):
    check(user(), PRIMARY.sign(0, TEXT, parts, at=SIGNED), cause)


@pytest.mark.parametrize("data", [b"", b"<html>", packet(6, PRIMARY.body)[:-1], user()], ids=len)
def test_a_file_with_no_whole_key_is_refused(data):
    with pytest.raises(ValueError):
        read_keys(data)
