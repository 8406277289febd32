"""Decompress LZ4's block format. It is used on a few kilobytes, which do not justify a compiled library."""

import io

_MIN_MATCH = 4


def decompress_block(data: bytes, max_size: int) -> bytes:
    """Return a block's content, or raise ValueError if it is damaged or has more than `max_size` bytes.

    A block alternates between literal bytes and copies of earlier output, and ends with literal bytes.
    """
    block, output = io.BytesIO(data), bytearray()

    def take(count: int) -> bytes:
        if len(taken := block.read(count)) < count:
            raise ValueError("the block is cut short")
        return taken

    def length(start: int) -> int:
        """Return a length of four bits. If they are all set, it goes on in bytes, until one is not full."""
        total, goes_on = start, start == 15
        while goes_on:
            (more,) = take(1)
            total, goes_on = total + more, more == 255
        if len(output) + total > max_size:
            raise ValueError("the block is longer than it claims")
        return total

    while True:
        literals, copied = divmod(take(1)[0], 16)
        output += take(length(literals))
        if block.tell() == len(data):
            return bytes(output)
        distance = int.from_bytes(take(2), "little")
        if not 0 < distance <= len(output):
            raise ValueError("the block copies from outside itself")
        # A copy may overlap its own output, so it goes byte by byte.
        for _ in range(length(copied) + _MIN_MATCH):
            output.append(output[-distance])
