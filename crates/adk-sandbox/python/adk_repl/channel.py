"""Messages to and from the host: two lengths, a JSON object, and raw bytes."""

import json
import os
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO

Message = dict[str, Any]

LENGTHS = struct.Struct(">IQ")
PIECE_BYTES = 1 << 20


class Channel:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self.reader = os.fdopen(descriptor, "rb")
        self.writer = os.fdopen(descriptor, "wb", closefd=False)
        self.unread = 0

    def receive(self) -> Message:
        """Returns the next message. Its bytes are then there for `body`."""
        for _ in self.body():
            pass
        length, self.unread = LENGTHS.unpack(self.read(LENGTHS.size))
        message: Message = json.loads(self.read(length))
        return message

    def body(self) -> Iterator[bytes]:
        while self.unread:
            piece = self.read(min(self.unread, PIECE_BYTES))
            self.unread -= len(piece)
            yield piece

    def read(self, count: int) -> bytes:
        data = self.reader.read(count)
        if len(data) < count:
            os._exit(1)
        return data

    def send(self, kind: str, body: bytes = b"", **fields: object) -> None:
        self.begin(kind, len(body), fields)
        self.writer.write(body)
        self.writer.flush()

    def send_file(self, file: BinaryIO, size: int, **fields: object) -> None:
        self.begin("file", size, fields)
        for start in range(0, size, PIECE_BYTES):
            count = min(size - start, PIECE_BYTES)
            # A file that shrinks meanwhile must still fill its message.
            self.writer.write(file.read(count).ljust(count, b"\0"))
        self.writer.flush()

    def begin(self, kind: str, size: int, fields: Message) -> None:
        text = json.dumps({kind: fields}, ensure_ascii=False).encode(errors="replace")
        self.writer.write(LENGTHS.pack(len(text), size) + text)
