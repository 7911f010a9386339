"""Reading English requests and names, with no knowledge of any one entity."""
