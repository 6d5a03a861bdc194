"""The common parts of `hashlib`."""

from adk_rust import checksum


class _Hash:
    def __init__(self, name: str, data: bytes) -> None:
        self.name = name
        self._data = b""
        self.update(data)

    def update(self, data: bytes) -> None:
        if not isinstance(data, bytes):
            raise TypeError("Strings must be encoded before hashing")
        self._data += data

    def digest(self) -> bytes:
        return checksum(self.name, self._data)

    def hexdigest(self) -> str:
        return self.digest().hex()


def md5(data: bytes = b"") -> _Hash:
    return _Hash("md5", data)


def sha256(data: bytes = b"") -> _Hash:
    return _Hash("sha256", data)


def sha512(data: bytes = b"") -> _Hash:
    return _Hash("sha512", data)
