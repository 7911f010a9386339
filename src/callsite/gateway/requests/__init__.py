"""Reading each protocol's requests into OpenAI's shape, which every provider takes."""
