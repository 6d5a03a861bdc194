"""The bytes of the state, in chunks that the host stores by digest, each of them once.

A piece is how a snapshot refers to bytes: a chunk's digest, or `=` and a few bytes in Base64.
"""

import base64
import hashlib
import os
import sys
from collections.abc import Iterable
from typing import Any

from .channel import Channel

CHUNK_BYTES = 1 << 20
INLINE_BYTES = 1 << 10
ROW_WORDS = 512
KEY = os.urandom(2 * 8 * ROW_WORDS)


def fingerprint(data: bytes | bytearray | memoryview) -> bytes:
    """Returns a hash that holds within this process, and that NumPy makes faster than SHA-256.

    Each row of words is multiplied with two rows of random keys, and so are the words' upper
    halves. Whatever the change, all four sums stay the same with a chance below 2**-64.
    """
    numpy = sys.modules.get("numpy")
    if numpy is None or not data or len(data) % (8 * ROW_WORDS):
        return hashlib.sha256(data).digest()
    words = numpy.frombuffer(data, "u8").reshape(-1, ROW_WORDS)
    keys = numpy.frombuffer(KEY, "u8").reshape(2, ROW_WORDS)
    sums = (numpy.einsum("ij,kj->ik", part, keys) for part in (words, words >> numpy.uint64(32)))
    return hashlib.sha256(b"".join(part.tobytes() for part in sums)).digest() + b"+"


class Chunks:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.stored: set[str] = set()
        self.by_fingerprint: dict[bytes, str] = {}

    def name(self, data: bytearray | memoryview) -> tuple[str, bytes | None]:
        """Returns a chunk's piece, and a copy of the chunk if the host lacks it."""
        if len(data) <= INLINE_BYTES:
            return f"={base64.b64encode(data).decode()}", None
        known = self.by_fingerprint.get(fingerprint(data))
        if known in self.stored:
            return known, None
        # Both hashes are of the copy, which no thread can change between them.
        copy = bytes(data)
        digest = self.by_fingerprint[fingerprint(copy)] = hashlib.sha256(copy).hexdigest()
        return digest, None if digest in self.stored else copy

    def store(self, digest: str, chunk: bytes | None) -> str:
        if chunk is not None and digest not in self.stored:
            self.channel.send("chunk", chunk)
            self.stored.add(digest)
        return digest

    def store_all(self, data: memoryview) -> list[str]:
        starts = range(0, len(data), CHUNK_BYTES)
        return [self.store(*self.name(data[start : start + CHUNK_BYTES])) for start in starts]

    def has(self, pieces: Iterable[str]) -> bool:
        return self.stored.issuperset(digests(pieces))

    def keep_only(self, used: set[str]) -> None:
        self.stored = used
        self.by_fingerprint = {k: v for k, v in self.by_fingerprint.items() if v in used}

    def load(self, pieces: Iterable[str]) -> bytearray:
        data = bytearray()
        for piece in pieces:
            if piece.startswith("="):
                data += base64.b64decode(piece[1:])
                continue
            self.channel.send("fetch", digest=piece)
            self.channel.receive()
            chunk = b"".join(self.channel.body())
            if hashlib.sha256(chunk).hexdigest() != piece:
                raise OSError("its stored bytes are missing or damaged")
            self.stored.add(piece)
            data += chunk
        return data


def digests(pieces: Iterable[str]) -> set[str]:
    return {piece for piece in pieces if not piece.startswith("=")}


class Stream:
    """A file to pickle into. Nothing reaches the host before `store`."""

    def __init__(self, chunks: Chunks) -> None:
        self.chunks = chunks
        self.parts: list[tuple[str, bytes | None]] = []
        self.rest = bytearray()
        self.size = 0

    def write(self, data: Any) -> None:
        view = data.raw() if hasattr(data, "raw") else memoryview(data)
        self.size += len(view)
        while view:
            room = CHUNK_BYTES - len(self.rest)
            self.rest += view[:room]
            view = view[room:]
            if len(self.rest) == CHUNK_BYTES:
                self.cut()

    def cut(self) -> None:
        if self.rest:
            self.parts.append(self.chunks.name(self.rest))
            self.rest = bytearray()

    def store(self) -> list[str]:
        self.cut()
        return [self.chunks.store(*part) for part in self.parts]
