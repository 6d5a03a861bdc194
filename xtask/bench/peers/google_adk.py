"""Google's ADK over LiteLLM: `google_adk.py URL TURNS [FILE]`.

The workload and the figures are those of `workload/src/chat.rs`.
"""

import asyncio
import json
import sys
import time
from collections.abc import Awaitable, Callable

from google.adk.agents import LlmAgent

# This is where its documentation has StreamingMode, though the module does not list it.
from google.adk.agents.run_config import RunConfig, StreamingMode  # type: ignore[attr-defined]
from google.adk.models.lite_llm import LiteLlm
from google.adk.runners import Runner
from google.adk.sessions import BaseSessionService, InMemorySessionService
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.genai.types import Content, Part

TOOLS = ["ship", "hold", "cancel", "refund", "split", "merge", "invoice", "archive"]
REPLY = " The order has left the store on time" * 25


def tool(name: str) -> Callable[[int, str], Awaitable[dict[str, str]]]:
    async def act(order: int, note: str) -> dict[str, str]:
        """Acts on one order, and returns its new status."""
        return {"status": f"shipped-{order}", "carrier": "post"}

    act.__name__ = name
    return act


async def take_turn(runner: Runner, number: int) -> None:
    question = f"Please ship order {number}, and tell me how it went."
    reply = ""
    async for event in runner.run_async(
        user_id="local",
        session_id="bench",
        new_message=Content(role="user", parts=[Part(text=question)]),
        run_config=RunConfig(streaming_mode=StreamingMode.SSE),
    ):
        if event.partial and event.content:
            reply += "".join(part.text or "" for part in event.content.parts or [])
    if reply.strip() != REPLY.strip():
        sys.exit(f"turn {number} ended with {reply!r}")


async def main(url: str, turns: int, file: str | None) -> None:
    agent = LlmAgent(
        name="bench",
        instruction="You look after orders. Use the tools, and then answer.",
        model=LiteLlm(model="openai/scripted", api_base=url, api_key="unused"),
        tools=[tool(name) for name in TOOLS],
    )
    sessions: BaseSessionService = SqliteSessionService(file) if file else InMemorySessionService()
    await sessions.create_session(app_name="bench", user_id="local", session_id="bench")
    runner = Runner(app_name="bench", agent=agent, session_service=sessions)
    # The first turn imports LiteLLM, which is a cost of starting and not of a step.
    await take_turn(runner, 0)
    began = time.process_time()
    for number in range(1, turns):
        await take_turn(runner, number)
    print(json.dumps({"step": (time.process_time() - began) * 1e3 / (2 * (turns - 1))}))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], int(sys.argv[2]), next(iter(sys.argv[3:]), None)))
