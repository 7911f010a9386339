"""Live checks in a home: the world that they see, the assistant that they drive, and the scenarios."""
