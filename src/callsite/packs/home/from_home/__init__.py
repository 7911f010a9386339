"""A benchmark for the actuator, made from the entities of your own home."""
