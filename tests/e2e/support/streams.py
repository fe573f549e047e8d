"""Bodies of any length that are never held whole, and never repeat."""

import functools
import hashlib
import random

MIB = 1 << 20
_PIECE_BYTES = 256 * 1024
_NOISE = memoryview(random.Random(0).randbytes(4 * MIB))


def pattern(length):
    """Slices of noise from random offsets: no piece can be lost, doubled or moved unnoticed."""
    offsets = random.Random(length)
    for start in range(0, length, _PIECE_BYTES):
        offset = offsets.randrange(len(_NOISE) - _PIECE_BYTES)
        yield _NOISE[offset : offset + min(_PIECE_BYTES, length - start)]


def digest(pieces):
    """The length and the hash."""
    length, hashed = 0, hashlib.sha256()
    for piece in pieces:
        length += len(piece)
        hashed.update(piece)
    return length, hashed.hexdigest()


@functools.cache
def pattern_digest(length):
    return digest(pattern(length))
