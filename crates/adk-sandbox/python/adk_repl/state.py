"""Saves the variables after each snippet, and brings them back in a new interpreter.

A snapshot is JSON. It lists groups of variables, each a series of pickles that share their objects.
Variables are in one group if they reach the same mutable object. So aliases stay aliases, while a
change or a failure in one group leaves the others as they are.
"""

import ast
import contextlib
import gc
import hashlib
import importlib
import io
import json
import pickle
import random
import sys
import warnings
from collections.abc import Iterator
from typing import Any, TypedDict

from .arrays import Arrays
from .channel import Channel
from .chunks import Chunks, digests
from .pickler import Pickler

VERSION = 1
LARGE_BYTES = 64 << 10
MAX_REASONS_TOLD = 10
NOT_VARIABLES = {
    *("__annotations__", "__builtins__", "__doc__", "__loader__"),
    *("__name__", "__package__", "__spec__", "__warningregistry__"),
}
# These are stored like variables, under names that no variable can have.
RANDOM = "random state"
NUMPY_RANDOM = "NumPy's random state"


class Group(TypedDict):
    names: list[str]
    stream: list[str]
    buffers: list[list[str]]


class State:
    def __init__(self, channel: Channel, variables: dict[str, Any]) -> None:
        self.channel = channel
        self.variables = variables
        self.chunks = Chunks(channel)
        self.arrays = Arrays(self.chunks)
        self.first_path = set(sys.path)
        self.imports: set[str] = set()
        self.unsaved: set[str] = set()
        # Groups that could not be loaded here stay in the snapshot, for an interpreter that can.
        self.unloaded: list[Group] = []
        self.notes: list[str] = []

    def take_notes(self) -> list[str]:
        notes, self.notes = self.notes, []
        return notes

    def note_imports(self, tree: ast.Module) -> None:
        """`import a.b` binds only `a`, and importing that again would not bring `b`."""
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                self.imports.update(alias.name for alias in node.names if "." in alias.name)

    def save(self) -> str:
        """Sends the chunks that the host lacks, and returns the snapshot's digest."""
        with quietly():
            groups, failures = self.store_groups()
        self.unloaded = [g for g in self.unloaded if self.variables.keys().isdisjoint(g["names"])]
        groups += self.unloaded
        news = {name: why for name, why in failures.items() if name not in self.unsaved}
        self.tell("These can't be saved, and will be gone if Python restarts", news)
        self.unsaved = set(failures)

        snapshot = {
            "version": VERSION,
            "path": [p for p in sys.path if isinstance(p, str) and p not in self.first_path],
            "imports": sorted(self.imports & sys.modules.keys()),
            "unsaved": sorted(self.unsaved),
            "groups": groups,
        }
        pieces = self.chunks.store_all(memoryview(json.dumps(snapshot).encode()))
        index = json.dumps(pieces).encode()
        root = self.chunks.store(hashlib.sha256(index).hexdigest(), index)
        used = digests([root, *pieces]).union(*map(chunks_of, groups))
        self.chunks.keep_only(used)
        return root

    def store_groups(self) -> tuple[list[Group], dict[str, str]]:
        values = {
            name: value
            for name, value in self.variables.copy().items()
            if isinstance(name, str) and name not in NOT_VARIABLES
        }
        values[RANDOM] = random.getstate()
        if generator := sys.modules.get("numpy.random"):
            values[NUMPY_RANDOM] = generator.get_state()

        alone, failures = [], {}
        for name, value in values.items():
            pickler = Pickler(self.chunks, self.arrays)
            try:
                pickler.add(name, value)
                alone.append(pickler)
            except BaseException as error:
                failures[name] = reason(error)

        groups: list[Group] = []
        for members in sharing_objects(alone):
            # The largest goes first, where its bytes do not depend on the others.
            first, *others = sorted(members, key=lambda p: -(p.stream.size // LARGE_BYTES))
            try:
                for other in others:
                    first.add(other.names[0], values[other.names[0]])
            except BaseException as error:
                failures.update({member.names[0]: reason(error) for member in members})
                continue
            stream = first.stream.store()
            groups.append({"names": first.names, "stream": stream, "buffers": first.buffers})
        self.arrays.end_snapshot()
        return groups, failures

    def restore(self, root: str, skip: list[int]) -> None:
        """Loads a snapshot, but not the groups in `skip`, which ended an earlier interpreter."""
        snapshot = json.loads(self.chunks.load(json.loads(self.chunks.load([root]))))
        if snapshot["version"] != VERSION:
            raise ValueError("the snapshot is from a later release")
        sys.path += snapshot["path"]
        self.imports = set(snapshot["imports"])
        lost = dict.fromkeys(snapshot["unsaved"], "it could not be saved")
        with quietly():
            for name in self.imports:
                with contextlib.suppress(Exception):
                    importlib.import_module(name)
            for index, group in enumerate(snapshot["groups"]):
                if index in skip:
                    lost.update(dict.fromkeys(group["names"], "loading it stopped Python"))
                else:
                    self.channel.send("loading", group=index)
                    lost.update(self.load_group(group))
        self.tell("Python restarted, and these variables are gone", lost)

    def load_group(self, group: Group) -> dict[str, str]:
        """Returns the names that could not be loaded, with the reason."""
        names = list(group["names"])
        try:
            buffers = map(self.chunks.load, group["buffers"])
            loader = pickle.Unpickler(
                io.BytesIO(self.chunks.load(group["stream"])), buffers=buffers
            )
            while names:
                self.bind(names[0], loader.load())
                del names[0]
        except BaseException as error:
            if names == group["names"] and isinstance(error, ImportError | MemoryError):
                self.unloaded.append(group)
            return dict.fromkeys(names, reason(error))
        return {}

    def bind(self, name: str, value: Any) -> None:
        if name == RANDOM:
            random.setstate(value)
        elif name == NUMPY_RANDOM:
            importlib.import_module("numpy.random").set_state(value)
        else:
            self.variables[name] = value

    def tell(self, what: str, reasons: dict[str, str]) -> None:
        told = [
            f"{name:.80} ({why})" if index < MAX_REASONS_TOLD else f"{name:.80}"
            for index, (name, why) in enumerate(reasons.items())
        ]
        if told:
            self.notes.append(f"{what}: {', '.join(told)}.")


def sharing_objects(picklers: list[Pickler]) -> list[list[Pickler]]:
    """Groups the picklers that met the same object, directly or through others, in their order."""
    leaders = list(range(len(picklers)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            index = leaders[index]
        return index

    owners: dict[int, int] = {}
    for index, pickler in enumerate(picklers):
        met = pickler.mutable_objects()
        for other in {owners[identity] for identity in met & owners.keys()}:
            earlier, later = sorted((leader(other), leader(index)))
            leaders[later] = earlier
        owners.update(dict.fromkeys(met, index))
    groups: dict[int, list[Pickler]] = {}
    for index, pickler in enumerate(picklers):
        groups.setdefault(leader(index), []).append(pickler)
    return list(groups.values())


def chunks_of(group: Group) -> set[str]:
    return digests(group["stream"]).union(*map(digests, group["buffers"]))


def reason(error: BaseException) -> str:
    return f"{str(error) or type(error).__name__:.120}"


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Keeps warnings out of the snippet's output, and the collector from walking every object."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        if collecting:
            gc.enable()
