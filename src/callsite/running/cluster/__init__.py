"""`run --ray`: making the calls on the workers of a Ray cluster."""
