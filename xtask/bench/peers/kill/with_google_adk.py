"""Google's ADK with resumability on, and its sessions in SQLite."""

import asyncio
from collections.abc import AsyncGenerator

from effect import FOLDER, STARTS, pay
from google.adk.agents import LlmAgent
from google.adk.apps import App, ResumabilityConfig
from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.runners import Runner
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.genai.types import Content, Part


class Model(BaseLlm):
    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        parts = [part for content in llm_request.contents for part in content.parts or []]
        if any(part.function_response for part in parts):
            answer = Part(text="Done.")
        else:
            answer = Part.from_function_call(name="pay", args={})
        yield LlmResponse(content=Content(role="model", parts=[answer]))


async def main() -> None:
    agent = LlmAgent(name="clerk", model=Model(model="scripted"), tools=[pay])
    resumable = ResumabilityConfig(is_resumable=True)
    app = App(name="bill", root_agent=agent, resumability_config=resumable)
    sessions = SqliteSessionService(str(FOLDER / "sessions.sqlite3"))
    runner = Runner(app=app, session_service=sessions)
    if STARTS:
        await sessions.create_session(app_name="bill", user_id="local", session_id="bill")
        question = Content(role="user", parts=[Part(text="Pay the bill.")])
        events = runner.run_async(user_id="local", session_id="bill", new_message=question)
    else:
        session = await sessions.get_session(app_name="bill", user_id="local", session_id="bill")
        assert session is not None
        invocation = session.events[-1].invocation_id
        events = runner.run_async(user_id="local", session_id="bill", invocation_id=invocation)
    parts = [part async for event in events if event.content for part in event.content.parts or []]
    print("completed" if any(part.text == "Done." for part in parts) else "stopped")


asyncio.run(main())
