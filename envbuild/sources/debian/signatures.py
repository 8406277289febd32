"""Verify the OpenPGP signatures of an apt repository's index, and say why one is not valid.

rPGP does all the parsing and the cryptography, but leaves it to its caller which keys and algorithms to
accept. The rules here are apt's.
"""

import datetime
import re
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress

from openpgp.armor import Dearmor
from openpgp.composed import CleartextSignedMessage, DetachedSignature, SignedPublicKey, SignedPublicSubKey
from openpgp.errors import Error
from openpgp.packet import PublicKey, PublicSubkey, Signature

from envbuild.net.retry import Unavailable

Keys = Sequence[SignedPublicKey]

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


def read_keys(data: bytes) -> list[SignedPublicKey]:
    """Return the public keys in a binary or armored file. Raise ValueError if it is something else."""
    return SignedPublicKey.from_bytes_many(_packets(data))


def signed_text(signed: bytes, keys: Keys) -> bytes:
    """Verify a clear-signed document, and return the text inside it."""
    try:
        # The library takes only text, and Latin-1 carries any bytes through it unchanged.
        message, _ = CleartextSignedMessage.from_armor(signed.decode("latin-1"))
    except Error:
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
        signers = [key for key in keys if _has_issuer(key, signature.signature)]
        if not signers:
            reasons.append(
                f"it is signed by the key {_issuer(signature.signature)}, which is not among those given"
            )
        for key in signers:
            if not (reason := _why_invalid(signature, text, key)):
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


def _why_invalid(detached: DetachedSignature, text: bytes, key: SignedPublicKey) -> str | None:
    signature = detached.signature
    algorithm, created = str(signature.hash_alg()), signature.created()
    if algorithm not in _STRONG_HASHES:
        return f"it is signed with {_HASH_NAMES.get(algorithm, algorithm)}, which can be forged"
    if signature.typ() not in ("binary", "text") or created is None:
        return "its signature is not that of a document"
    if created > time.time() + _CLOCK_TOLERANCE_SECONDS:
        return f"it was signed on {_day(created)}, which is ahead of this machine's clock"
    if (lifetime := signature.signature_expiration_time()) and created + lifetime < time.time():
        return f"its signature expired on {_day(created + lifetime)}"
    if fault := _key_fault(key, signature, created):
        return f"the key {_issuer(signature)} {fault}"
    try:
        detached.verify(key, text)
    except Error:
        return "it was changed after signing"
    return None


def _key_fault(key: SignedPublicKey, signature: Signature, created: int) -> str | None:
    """Say why a key, or the subkey of it that the signature names, could not sign at that time."""
    details, primary = key.details, key.primary_key
    if details.revocation_signatures:
        return "is revoked"
    # A key's lifetime is in the signature on its user's name, or else in one on the key alone.
    on_users = [one for user in details.users for one in user.signatures if one.typ() != "cert-revocation"]
    own = [one for one in on_users or details.direct_signatures if _is_issuer(primary, one)]
    if fault := _packet_fault(primary, own, created):
        return fault
    for subkey in key.public_subkeys:
        if _is_issuer(subkey.key, signature):
            if any(one.typ() == "subkey-revocation" for one in subkey.signatures):
                return "is revoked"
            bindings = [one for one in subkey.signatures if _binds_for_signing(one, primary, subkey)]
            if fault := _packet_fault(subkey.key, bindings, created):
                return fault
    return None


def _packet_fault(key: PublicKey | PublicSubkey, bindings: Sequence[Signature], created: int) -> str | None:
    """Say what is wrong with one key, given the self-signatures that state its lifetime."""
    bits = key.public_params.rsa_bits or key.public_params.dsa_bits
    if bits and bits < _FEWEST_BITS:
        return f"has only {bits} bits"
    bindings = [one for one in bindings if one.hash_alg() in _BINDING_HASHES]
    if not bindings or created < key.created_at:
        return "was not valid for signing then"
    lifetime = max(bindings, key=lambda one: one.created() or 0).key_expiration_time()
    if lifetime and key.created_at + lifetime < created:
        return f"expired on {_day(key.created_at + lifetime)}"
    return None


def _binds_for_signing(binding: Signature, primary: PublicKey, subkey: SignedPublicSubKey) -> bool:
    """Return whether the two keys have signed each other.

    Only the primary key's fingerprint is pinned, so a mirror could attach a subkey of its own to it.
    """
    consent = binding.embedded_signature()
    if binding.typ() == "subkey-binding" and binding.key_flags().sign and consent:
        with suppress(Error):
            binding.verify_subkey_binding(primary, subkey.key)
            consent.verify_primary_key_binding(subkey.key, primary)
            return True
    return False


def _has_issuer(key: SignedPublicKey, signature: Signature) -> bool:
    subkeys = (subkey.key for subkey in key.public_subkeys)
    return _is_issuer(key.primary_key, signature) or any(_is_issuer(one, signature) for one in subkeys)


def _is_issuer(key: PublicKey | PublicSubkey, signature: Signature) -> bool:
    return key.fingerprint in signature.issuer_fingerprint() or key.key_id in signature.issuer_key_id()


def _issuer(signature: Signature) -> str:
    return next(iter(signature.issuer_key_id() + signature.issuer_fingerprint()), "").upper()


def _day(seconds: int) -> datetime.date:
    return datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc).date()
