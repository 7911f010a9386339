"""A deepagents agent with the same tools. It needs: pip install deepagents langchain-openai"""

import library
from deepagents import create_deep_agent
from langchain.agents.middleware import wrap_tool_call
from langchain_core.messages import ToolMessage
from langchain_openai import ChatOpenAI
from langsmith import tracing_context


@wrap_tool_call
def tell_the_model(request, handler):
    """Otherwise a wrong id would crash the agent, and the case would be left out rather than failed."""
    try:
        return handler(request)
    except library.ToolError as error:
        return ToolMessage(f"Error: {error}", tool_call_id=request.tool_call["id"], status="error")


def answer(prompt, base_url):
    # The model's name and the key go nowhere: base_url leads to whichever model is under test.
    model = ChatOpenAI(model="any", api_key="unused", base_url=base_url, use_responses_api=False)
    agent = create_deep_agent(
        model,
        tools=library.TOOLS,
        system_prompt="Answer from the library's catalogue. Look things up; do not guess.",
        middleware=[tell_the_model],
    )
    with tracing_context(enabled=False):
        state = agent.invoke({"messages": [{"role": "user", "content": prompt}]})
    return state["messages"][-1].text
