"""The gateway: serves the routes to any client that speaks OpenAI, Anthropic or Ollama."""
