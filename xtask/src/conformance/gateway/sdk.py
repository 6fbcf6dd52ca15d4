"""One tool loop, written as each Python SDK's own documentation writes it.

The argument names the way. Each tool notes in the file `ran` that it ran.
"""

import asyncio
import json
import sys
from collections.abc import Callable
from typing import Any

MODEL = "gpt-6.2-sol"
PROMPT = "How warm is Lisbon?"


def ran(name: str) -> str:
    with open("ran", "a", encoding="utf-8") as log:
        print(name, file=log)
    return "28.8"


def city_temperature(city: str) -> str:
    """The temperature in a city."""
    return ran(f"city_temperature {city}")


def lookup_harbor_label() -> str:
    """The harbour's label."""
    return ran("lookup_harbor_label")


def lookup_orchard_label() -> str:
    """The orchard's label."""
    return ran("lookup_orchard_label")


TOOLS: list[Callable[..., str]] = [city_temperature, lookup_harbor_label, lookup_orchard_label]


def describe(tool: Callable[..., str]) -> dict[str, Any]:
    names = [name for name in tool.__annotations__ if name != "return"]
    properties = {name: {"type": "string"} for name in names}
    schema = {"type": "object", "properties": properties, "required": names}
    return {"name": tool.__name__, "parameters": schema, "strict": True}


def call(name: str, arguments: str) -> str:
    return next(tool for tool in TOOLS if tool.__name__ == name)(**json.loads(arguments))


def responses(stream: bool) -> str:
    """Streamed, it resends the history. Otherwise it sends `previous_response_id`."""
    from openai import OpenAI

    client = OpenAI()
    tools = [{"type": "function", **describe(tool)} for tool in TOOLS]
    request: dict[str, Any] = {"model": MODEL, "tools": tools, "temperature": 0.2}
    history: list[Any] = [{"role": "user", "content": PROMPT}]
    while True:
        if stream:
            with client.responses.stream(input=history, **request) as events:
                response = events.get_final_response()
            history += response.output
        else:
            response = client.responses.create(input=history, **request)
            history, request["previous_response_id"] = [], response.id
        calls = [item for item in response.output if item.type == "function_call"]
        if not calls:
            return str(response.output_text)
        for item in calls:
            output = call(item.name, item.arguments)
            history += [{"type": "function_call_output", "call_id": item.call_id, "output": output}]


def chat(stream: bool) -> str:
    from openai import OpenAI

    completions = OpenAI().chat.completions
    tools = [{"type": "function", "function": describe(tool)} for tool in TOOLS]
    messages: list[Any] = [{"role": "user", "content": PROMPT}]
    request: dict[str, Any] = {"model": MODEL, "tools": tools, "messages": messages}
    while True:
        if stream:
            with completions.stream(**request) as events:
                message = events.get_final_completion().choices[0].message
        else:
            message = completions.create(**request).choices[0].message
        if not message.tool_calls:
            return str(message.content)
        messages.append(message)
        for item in message.tool_calls:
            output = call(item.function.name, item.function.arguments)
            messages.append({"role": "tool", "tool_call_id": item.id, "content": output})


def agents(stream: bool) -> str:
    from agents import Agent, Runner, function_tool, set_tracing_disabled

    set_tracing_disabled(True)
    tools: list[Any] = [function_tool(tool) for tool in TOOLS]
    agent = Agent(name="Weather", instructions="Be brief.", model=MODEL, tools=tools)

    async def run() -> Any:
        if not stream:
            return await Runner.run(agent, PROMPT)
        result = Runner.run_streamed(agent, PROMPT)
        async for _ in result.stream_events():
            pass
        return result

    return str(asyncio.run(run()).final_output)


def compaction(by_id: bool) -> str:
    """Two turns of an agent, with a compaction of its session between them."""
    from agents import Agent, Runner, SQLiteSession, set_tracing_disabled
    from agents.memory import OpenAIResponsesCompactionSession

    set_tracing_disabled(True)
    agent = Agent(name="Weather", instructions="Be brief.", model=MODEL)
    mode: Any = "previous_response_id" if by_id else "input"
    session = OpenAIResponsesCompactionSession("s", SQLiteSession("s"), compaction_mode=mode)

    async def run() -> Any:
        await Runner.run(agent, PROMPT, session=session)
        await session.run_compaction({"force": True})
        return await Runner.run(agent, "Say it again.", session=session)

    return str(asyncio.run(run()).final_output)


def langchain(stream: bool, use_responses_api: bool) -> str:
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model=MODEL, streaming=stream, use_responses_api=use_responses_api)
    agent: Any = create_agent(model, tools=TOOLS, system_prompt="Be brief.")
    last = agent.invoke({"messages": [{"role": "user", "content": PROMPT}]})["messages"][-1]
    status = last.response_metadata.get("status", "completed")
    if status != "completed":
        sys.exit(f"a message with status {status}")
    return str(last.text)


WAYS: dict[str, Callable[[bool], str]] = {
    "responses": responses,
    "chat": chat,
    "agents": agents,
    "compaction-by-id": lambda _: compaction(True),
    "compaction-by-input": lambda _: compaction(False),
    "langchain-chat": lambda stream: langchain(stream, False),
    "langchain-responses": lambda stream: langchain(stream, True),
}

try:
    print(WAYS[sys.argv[1]](sys.argv[2:] == ["stream"]))
except Exception as error:  # noqa: BLE001
    sys.exit(f"{type(error).__name__}: {error}")
