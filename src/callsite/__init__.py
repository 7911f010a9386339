"""Find the cheapest model that each of an agent's LLM calls can safely run on."""
