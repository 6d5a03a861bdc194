"""LangGraph's tool loop, with its SQLite checkpoints written before each next step."""

from typing import Any

from effect import FOLDER, STARTS, pay
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


def model(state: MessagesState) -> dict[str, Any]:
    if any(isinstance(message, ToolMessage) for message in state["messages"]):
        return {"messages": [AIMessage("Done.")]}
    return {"messages": [AIMessage("", tool_calls=[{"id": "1", "name": "pay", "args": {}}])]}


graph = StateGraph(MessagesState)
graph.add_node("model", model)
graph.add_node("tools", ToolNode([pay]))
graph.add_edge(START, "model")
graph.add_conditional_edges("model", tools_condition)
graph.add_edge("tools", "model")

with SqliteSaver.from_conn_string(str(FOLDER / "checkpoints.sqlite3")) as saver:
    thread: RunnableConfig = {"configurable": {"thread_id": "bill"}}
    question = MessagesState(messages=[HumanMessage("Pay the bill.")])
    agent = graph.compile(checkpointer=saver)
    state = agent.invoke(question if STARTS else None, thread, durability="sync")
print("completed" if state["messages"][-1].content == "Done." else "stopped")
