"""Writing answers and errors in each client's protocol."""

from callsite.gateway.exchange import Wire
from callsite.gateway.replies.anthropic import AnthropicWriter
from callsite.gateway.replies.base import Writer
from callsite.gateway.replies.ollama import OllamaWriter
from callsite.gateway.replies.openai import OpenAIWriter
from callsite.gateway.replies.responses import ResponsesWriter

WRITERS: dict[Wire, type[Writer]] = {
    "openai": OpenAIWriter,
    "anthropic": AnthropicWriter,
    "ollama": OllamaWriter,
    "responses": ResponsesWriter,
}
