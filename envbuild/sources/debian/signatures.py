"""Verify the OpenPGP signatures of an apt repository's index, and say why one is not valid.

rPGP does the parsing and the cryptography, but leaves it to its caller which keys and algorithms to accept.
The rules here are those of Sequoia, which apt uses. Only a primary key's fingerprint is pinned, so a mirror
can attach any packet to a key, and nothing that a packet allows counts until its signature is verified.
"""

import datetime
import io
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from openpgp.armor import Dearmor
from openpgp.composed import CleartextSignedMessage, DetachedSignature, SignedPublicKey
from openpgp.errors import Error
from openpgp.packet import Packet, PacketHeader, PublicKey, PublicSubkey, Signature, UserId

from envbuild.net.retry import Unavailable

_ARMORED = re.compile(
    rb"(?ms)^[ \t]*(-----BEGIN PGP (PUBLIC KEY BLOCK|SIGNATURE)-----.*?-----END PGP \2-----)"
)
_STRONG_HASHES = ("sha224", "sha256", "sha384", "sha512", "sha3-256", "sha3-512")
_HASH_NAMES = {"md5": "MD5", "sha1": "SHA-1", "ripemd160": "RIPEMD-160"}
# Many vendors' keys, such as NVIDIA's, are bound by a SHA-1 self-signature, and Debian 12's apt accepts them.
# Forging one needs a second preimage, which is out of reach. Forging an index needs only a collision.
_BINDING_HASHES = (*_STRONG_HASHES, "sha1")
_FEWEST_BITS = 2048
_CLOCK_TOLERANCE_SECONDS = 1800
_SIGNATURE_TAG, _PUBLIC_KEY_TAG = b"\xc2", b"\xc6"
# These are types of subpackets, from RFC 9580.
_KEY_LIFETIME, _NOTATION, _PRIMARY_USER, _KEY_FLAGS, _FIRST_PRIVATE = 9, 20, 25, 27, 100
_CRITICAL = 0x80
_MAY_SIGN = 0x02
_NOT_VALID = "was not valid for signing then"

_Terms = dict[int, bytes]
"""What a signature states: the content of its signed subpackets, by their types."""


@dataclass(frozen=True)
class Key:
    """A primary key, with the packets that follow it in a file. None of them has been verified."""

    primary: PublicKey
    users: list[UserId] = field(default_factory=list)
    subkeys: list[PublicSubkey] = field(default_factory=list)
    signatures: list[Signature] = field(default_factory=list)

    @property
    def all(self) -> list[PublicKey | PublicSubkey]:
        return [self.primary, *self.subkeys]


Keys = Sequence[Key]


def read_keys(data: bytes) -> list[Key]:
    """Return the public keys in a binary or armored file. Raise ValueError if it is something else.

    The library's own reader of keys drops a signature that is out of place, even if it is a revocation.
    """
    keys: list[Key] = []
    for packet in _key_packets(_packets(data)):
        match value := packet.value:
            case PublicKey():
                keys.append(Key(value))
            case UserId() if keys:
                keys[-1].users.append(value)
            case PublicSubkey() if keys:
                keys[-1].subkeys.append(value)
            case Signature() if keys:
                keys[-1].signatures.append(value)
    if not keys:
        raise ValueError("it has no public key")
    return keys


def signed_text(signed: bytes, keys: Keys) -> bytes:
    """Verify a clear-signed document, and return the text inside it."""
    try:
        # The library takes only text, and Latin-1 carries any bytes through it unchanged.
        message, _ = CleartextSignedMessage.from_armor(signed.strip().decode("latin-1"))
    except Error:
        if b"-----BEGIN PGP" in signed:
            raise _refusal(["it is damaged, or has other text beside the signed text"]) from None
        raise _refusal([]) from None
    text = message.signed_text().encode("latin-1")
    verify_detached(text, signed, keys)
    return text.replace(b"\r\n", b"\n")


def verify_detached(text: bytes, detached: bytes, keys: Keys) -> None:
    """Verify a text against a file of signatures. One valid signature is enough, as it is for apt."""
    try:
        signatures = DetachedSignature.from_bytes_many(_packets(detached))
    except Error:
        signatures = []
    reasons = []
    for signature in signatures:
        signers = [(key, one) for key in keys for one in key.all if _is_issuer(one, signature.signature)]
        if not signers:
            reasons.append(
                f"it is signed by the key {_issuer(signature.signature)}, which is not among those given"
            )
        for key, signer in signers:
            if not (reason := _why_invalid(signature.signature, text, key, signer)):
                return
            reasons.append(reason)
    raise _refusal(reasons)


def _refusal(reasons: Iterable[str]) -> Unavailable:
    listed = "; ".join(dict.fromkeys(reasons)) or "it is not signed"
    return Unavailable(f"its index has no valid signature by a trusted key: {listed}")


def _packets(data: bytes) -> bytes:
    """Return a file's binary form. People join armored files, and the library would read only the first."""
    blocks = [Dearmor(block).read() for block, _ in _ARMORED.findall(data)]
    return b"".join(blocks) if blocks else data


def _key_packets(data: bytes) -> list[Packet]:
    try:
        return Packet.from_bytes_many(data)
    except Error:
        # The reader of keys skips a packet that the library does not support, such as a stranger's signature.
        return Packet.from_bytes_many(
            b"".join(key.to_bytes() for key in SignedPublicKey.from_bytes_many(data))
        )


def _why_invalid(signature: Signature, text: bytes, key: Key, signer: PublicKey | PublicSubkey) -> str | None:
    algorithm, created = str(signature.hash_alg()), signature.created()
    if algorithm not in _STRONG_HASHES:
        return f"it is signed with {_HASH_NAMES.get(algorithm, algorithm)}, which can be forged"
    if signature.typ() not in ("binary", "text") or created is None:
        return "its signature is not that of a document"
    if created > time.time() + _CLOCK_TOLERANCE_SECONDS:
        return f"it was signed on {_day(created)}, which is ahead of this machine's clock"
    if (lifetime := signature.signature_expiration_time()) and created + lifetime < time.time():
        return f"its signature expired on {_day(created + lifetime)}"
    if not _is_understood(signature):
        return "its signature is of an obsolete version, or has a critical part that is unknown"
    if fault := _key_fault(key, signer, created):
        return f"the key {_issuer(signature)} {fault}"
    if not _passes(lambda: signature.verify(_as_primary(signer), text)):
        return "it was changed after signing"
    return None


def _key_fault(key: Key, signer: PublicKey | PublicSubkey, when: int) -> str | None:
    """Say why `signer`, which is the primary key or one of its subkeys, could not sign at that time."""
    if any(one.typ() == "key-revocation" for one in key.signatures):
        return "is revoked"
    terms = _primary_terms(key, when)
    if fault := _packet_fault(key.primary, terms, when):
        return fault
    if isinstance(signer, PublicSubkey):
        about_it = [one for one in key.signatures if _is_on_subkey(key.primary, signer, one)]
        if any(one.typ() == "subkey-revocation" for one in about_it):
            return "is revoked"
        binding = _newest((one for one in about_it if one.typ() == "subkey-binding"), when)
        if not binding or not _has_consented(signer, key.primary, binding, when):
            return _NOT_VALID
        terms = _terms(binding)
        if fault := _packet_fault(signer, terms, when):
            return fault
    flags = int.from_bytes(terms.get(_KEY_FLAGS, b""), "little")
    return None if flags & _MAY_SIGN else "is not meant for signing"


def _packet_fault(key: PublicKey | PublicSubkey, terms: _Terms, when: int) -> str | None:
    """Say what is wrong with one key, given what its self-signatures state."""
    bits = key.public_params.rsa_bits or key.public_params.dsa_bits
    if bits and bits < _FEWEST_BITS:
        return f"has only {bits} bits"
    if not terms or when < key.created_at:
        return _NOT_VALID
    lifetime = int.from_bytes(terms.get(_KEY_LIFETIME, b""), "big")
    if lifetime and key.created_at + lifetime <= when:
        return f"expired on {_day(key.created_at + lifetime)}"
    return None


def _primary_terms(key: Key, when: int) -> _Terms:
    """Return what a key then stated of itself, in the signature on its main user or else on the key."""
    own = [one for one in key.signatures if _is_issuer(key.primary, one)]
    direct = [
        one for one in own if one.typ() == "direct-key" and _passes(partial(one.verify_key, key.primary))
    ]
    ranked = []
    for user in key.users:
        about_it = [one for one in own if _is_on_user(key.primary, user, one)]
        if binding := _newest((one for one in about_it if one.typ() != "cert-revocation"), when):
            is_current = _newest(about_it, when) is binding
            is_primary = any(_terms(binding).get(_PRIMARY_USER, b""))
            ranked.append(((is_current, is_primary, binding.created() or 0), binding))
    on_key = _newest(direct, when)
    terms = _terms(on_key) if on_key else {}
    if ranked:
        terms |= _terms(max(ranked, key=lambda pair: pair[0])[1])
    return terms


def _is_on_user(primary: PublicKey, user: UserId, signature: Signature) -> bool:
    """Return whether a key has signed a user's name. The library verifies that only for a whole key."""

    def verify() -> None:
        packets = primary.to_bytes() + user.to_bytes() + _packet(_SIGNATURE_TAG, signature.to_bytes())
        SignedPublicKey.from_bytes(packets).verify_bindings()

    return str(signature.typ()).startswith("cert-") and _passes(verify)


def _is_on_subkey(primary: PublicKey, subkey: PublicSubkey, signature: Signature) -> bool:
    return _passes(lambda: signature.verify_subkey_binding(primary, subkey))


def _has_consented(subkey: PublicSubkey, primary: PublicKey, binding: Signature, when: int) -> bool:
    """Return whether a subkey has signed its primary key in return."""
    consent = binding.embedded_signature()
    if not consent or consent.typ() != "primary-key-binding" or not _is_in_force(consent, when):
        return False
    return _passes(lambda: consent.verify_primary_key_binding(subkey, primary))


def _newest(signatures: Iterable[Signature], when: int) -> Signature | None:
    in_force = (one for one in signatures if _is_in_force(one, when))
    return max(in_force, key=lambda one: one.created() or 0, default=None)


def _is_in_force(binding: Signature, when: int) -> bool:
    created, lifetime = binding.created(), binding.signature_expiration_time()
    if created is None or created > when or (lifetime and created + lifetime <= when):
        return False
    return binding.hash_alg() in _BINDING_HASHES and _is_understood(binding)


def _is_understood(signature: Signature) -> bool:
    # The library refuses an unknown critical subpacket, but not a critical notation or a private one.
    critical = [kind - _CRITICAL for kind, _ in _subpackets(signature) if kind & _CRITICAL]
    is_unknown = any(kind == _NOTATION or kind >= _FIRST_PRIVATE for kind in critical)
    return signature.version() in (4, 6) and not is_unknown


def _terms(signature: Signature) -> _Terms:
    return {kind & ~_CRITICAL: content for kind, content in _subpackets(signature)}


def _subpackets(signature: Signature) -> Iterator[tuple[int, bytes]]:
    """Yield the type and the content of each signed subpacket. The library does not tell which are there."""
    if not (width := {4: 2, 6: 4}.get(signature.version())):
        return
    # The version, the type and two algorithms come before the length of the subpackets.
    body = io.BytesIO(signature.to_bytes()[4:])
    area = io.BytesIO(body.read(int.from_bytes(body.read(width), "big")))
    while first := area.read(1):
        length = first[0]
        if length == 255:
            length = int.from_bytes(area.read(4), "big")
        elif length >= 192:
            length = (length - 192) * 256 + area.read(1)[0] + 192
        subpacket = area.read(length)
        yield subpacket[0], subpacket[1:]


def _as_primary(key: PublicKey | PublicSubkey) -> PublicKey:
    """Return a key in the one form with which the library verifies a text against that key alone."""
    packet = key.to_bytes()
    body = packet[len(PacketHeader.from_bytes(packet).to_bytes()) :]
    return SignedPublicKey.from_bytes(_packet(_PUBLIC_KEY_TAG, body)).primary_key


def _packet(tag: bytes, body: bytes) -> bytes:
    return tag + b"\xff" + len(body).to_bytes(4, "big") + body


def _passes(verify: Callable[[], object]) -> bool:
    try:
        verify()
    except Error:
        return False
    return True


def _is_issuer(key: PublicKey | PublicSubkey, signature: Signature) -> bool:
    return key.fingerprint in signature.issuer_fingerprint() or key.key_id in signature.issuer_key_id()


def _issuer(signature: Signature) -> str:
    return next(iter(signature.issuer_key_id() + signature.issuer_fingerprint()), "").upper()


def _day(seconds: int) -> datetime.date:
    return datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc).date()
