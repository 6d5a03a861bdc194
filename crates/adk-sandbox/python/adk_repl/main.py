"""Carries out the host's orders, one after another."""

import contextlib
import io
import os
import random
import sys
import types

from . import figures, snippet
from .channel import Channel, Message
from .folder import Folder
from .state import State
from .tools import Tools


class Repl:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.folder = Folder(channel)
        self.tools = Tools(channel, self.folder)
        module = sys.modules["__main__"] = types.ModuleType("__main__")
        self.state = State(channel, vars(module))
        self.process = os.getpid()
        self.seeded = False

    def serve(self) -> None:
        while True:
            order = self.folder.next_order()
            if order["kind"] == "restore":
                if order["root"] is not None:
                    self.state.restore(order["root"], order["skip"])
                    self.seeded = True
                self.channel.send("ready", notes=self.state.take_notes())
            else:
                self.run(order)

    def run(self, order: Message) -> None:
        reap_children()
        self.folder.enter()
        self.tools.offer(order["functions"])
        if not self.seeded:
            # A first snippet that is run again must draw the same numbers.
            random.seed(order["seed"])
            self.seeded = True
        ending = snippet.run(order, self.state)
        if os.getpid() != self.process:
            os._exit(0)
        notes = self.tools.notes() + figures.save_open()
        self.flush()
        self.channel.send("ran", **ending)

        self.channel.receive()
        self.folder.send_changes()
        root = self.state.save()
        notes += self.folder.take_notes() + self.state.take_notes()
        self.channel.send("saved", root=root, notes=notes)

    def flush(self) -> None:
        """A program's end would write out the files that it left open."""
        for value in [sys.stdout, sys.stderr, *self.state.variables.values()]:
            if issubclass(type(value), io.IOBase):
                with contextlib.suppress(Exception):
                    value.flush()
        sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__


def reap_children() -> None:
    """The host kills other processes between snippets, and the dead count against the limit."""
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def main() -> None:
    channel = Channel(int(sys.argv.pop()))
    os.environ.setdefault("MPLBACKEND", "agg")
    sys.meta_path.insert(0, figures.PyplotFinder())
    # With fewer, pandas hides the middle columns of an ordinary table.
    os.environ.setdefault("COLUMNS", "250")
    Repl(channel).serve()
