"""The agent's tools, as coroutine functions."""

import builtins
import json
import threading
import warnings
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any

from . import values
from .channel import Channel, Message
from .folder import Folder

if TYPE_CHECKING:
    from asyncio import Future

MAX_ARGUMENT_BYTES = 4 << 20
ERRORS = {"TypeError": TypeError, "NameError": NameError}


class Tools:
    def __init__(self, channel: Channel, folder: Folder) -> None:
        self.channel = channel
        self.folder = folder
        self.names: list[str] = []
        self.not_awaited: dict[object, str] = {}
        # Each thread can run a loop of its own, and they take turns on the channel.
        self.waiting: dict[object, list[tuple[Message, Future[object]]]] = {}
        self.turn = threading.Lock()
        Function.tools = self
        warnings.filterwarnings("ignore", "coroutine 'Tools.call' was never awaited")

    def offer(self, names: list[str]) -> None:
        """Tools are built-ins, so that they are no part of the state and a variable hides one."""
        for name in self.names:
            vars(builtins).pop(name, None)
        vars(builtins).update({name: Function(name) for name in names})
        self.names = names

    async def call(self, ticket: object, call: Message) -> object:
        import asyncio

        self.not_awaited.pop(ticket, None)
        loop = asyncio.get_running_loop()
        if loop not in self.waiting:
            # The other tasks of a `gather` are ahead of this in the loop's queue.
            loop.call_soon(self.ask_host, loop)
        answer = loop.create_future()
        self.waiting.setdefault(loop, []).append((call, answer))
        return await answer

    def ask_host(self, loop: object) -> None:
        batch = [(call, future) for call, future in self.waiting.pop(loop) if not future.done()]
        with self.turn:
            # A tool may read what the snippet has written so far.
            self.folder.send_changes()
            self.channel.send("calls", calls=[call for call, _ in batch])
            answers = self.folder.next_order()["answers"]
        for (_, future), answer in zip(batch, answers, strict=True):
            if "value" in answer:
                future.set_result(answer["value"])
            else:
                future.set_exception(ERRORS.get(answer["raise"], RuntimeError)(answer["message"]))

    def notes(self) -> list[str]:
        names = dict.fromkeys(self.not_awaited.values())
        self.not_awaited.clear()
        return [
            f"A call of {name} was never awaited and did not run. Write `await {name}(...)`."
            for name in names
        ]


class Function:
    tools: Tools

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, /, *positional: object, **named: object) -> Coroutine[Any, Any, object]:
        call = {
            "name": self.__name__,
            "positional": values.argument(positional),
            "named": values.argument(named),
        }
        if len(json.dumps(call, ensure_ascii=False).encode()) > MAX_ARGUMENT_BYTES:
            raise ValueError("a tool takes at most 4 MiB of arguments")
        ticket = object()
        self.tools.not_awaited[ticket] = self.__name__
        return self.tools.call(ticket, call)

    def __repr__(self) -> str:
        return f"<tool {self.__name__}>"
