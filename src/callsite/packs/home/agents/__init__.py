"""The planner and codegen sites, and the runtime that runs what they write."""
