"""The working folder: the host fills it with the session's files, and is sent what changes."""

import contextlib
import hashlib
import importlib
import os
import shutil
import stat
import time
from dataclasses import dataclass
from pathlib import Path

from .channel import PIECE_BYTES, Channel, Message

Stamp = tuple[int, int, int, int]


@dataclass
class Known:
    digest: str
    # Without a stamp, the content is compared after every snippet.
    stamp: Stamp | None


class Folder:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.root = Path.cwd()
        self.known: dict[str, Known] = {}
        self.skipped: set[str] = set()
        self.notes: list[str] = []

    def enter(self) -> None:
        self.root.mkdir(exist_ok=True)
        os.chdir(self.root)

    def take_notes(self) -> list[str]:
        notes, self.notes = self.notes, []
        return notes

    def next_order(self) -> Message:
        """Carries out the orders about files, and returns the first other one."""
        while (order := self.channel.receive())["kind"] in ("put", "remove"):
            name = order["name"]
            try:
                self.remove(name)
                if order["kind"] == "put":
                    self.put(name, order["digest"])
            except OSError as error:
                self.notes.append(f"{name!r} is not in the working folder: {error.strerror}.")
        return order

    def remove(self, name: str) -> None:
        path = self.root / name
        self.known.pop(name, None)
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)

    def put(self, name: str, digest: str) -> None:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with path.open("wb") as file:
                file.writelines(self.channel.body())
        except OSError:
            # A part of the file would be taken for a new version of it.
            path.unlink(missing_ok=True)
            raise
        self.known[name] = Known(digest, mark(path))
        importlib.invalidate_caches()

    def send_changes(self) -> None:
        """Names the files that are gone, and then sends those that are new or changed."""
        present, unreadable = self.scan()
        unseen = self.known.keys() - present.keys()
        if removed := sorted(name for name in unseen if not name.startswith(unreadable)):
            self.channel.send("removed", names=removed)
        for name in removed:
            del self.known[name]
        for name, status in sorted(present.items()):
            known = self.known.get(name)
            if known is None or known.stamp != stamp(status):
                try:
                    self.send_if_changed(name, status.st_size)
                except OSError as error:
                    self.skip(name, str(error.strerror))

    def send_if_changed(self, name: str, size: int) -> None:
        path, hasher = self.root / name, hashlib.sha256()
        with path.open("rb") as file:
            while piece := file.read(PIECE_BYTES):
                hasher.update(piece)
            digest = hasher.hexdigest()
            if name not in self.known or self.known[name].digest != digest:
                file.seek(0)
                self.channel.send_file(file, size, name=name)
        is_mapped = os.fsencode(path) in Path("/proc/self/maps").read_bytes()
        self.known[name] = Known(digest, None if is_mapped else mark(path))

    def scan(self) -> tuple[dict[str, os.stat_result], tuple[str, ...]]:
        """Returns the ordinary files, and the folders that cannot be looked into."""
        present, unreadable, pending = {}, [], [""]
        while pending:
            prefix = pending.pop()
            try:
                # The dot needs the permission to enter the folder, as a look at its files does.
                entries = list(os.scandir(f"{self.root}/{prefix}."))
            except FileNotFoundError:
                continue
            except OSError as error:
                self.skip(prefix or ".", str(error.strerror))
                unreadable.append(prefix)
                continue
            for entry in entries:
                name = prefix + entry.name
                with contextlib.suppress(FileNotFoundError):
                    status = entry.stat(follow_symlinks=False)
                    if name.encode(errors="ignore") != os.fsencode(name):
                        self.skip(name, "its name is not UTF-8")
                    elif stat.S_ISDIR(status.st_mode):
                        pending.append(f"{name}/")
                    elif stat.S_ISREG(status.st_mode):
                        present[name] = status
                    else:
                        self.skip(name, "it is not an ordinary file")
        return present, tuple(unreadable)

    def skip(self, name: str, reason: str) -> None:
        if name not in self.skipped:
            self.skipped.add(name)
            self.notes.append(f"{name!r:.100} was not kept: {reason}.")


def stamp(status: os.stat_result) -> Stamp:
    return status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_atime_ns


def mark(path: Path) -> Stamp:
    """Dates a file back, so that any later use shows, however coarse the clock is.

    A write through a memory map may leave only the time of access that mapping it sets.
    """
    earlier = time.time_ns() - 10**9
    os.utime(path, ns=(earlier, earlier))
    return stamp(path.stat())
