"""Results and plans, rendered for people and programs."""
