"""The page on which people judge live trials without knowing their routing."""
