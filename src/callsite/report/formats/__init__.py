"""One file a format. Each keeps text from users and models as text."""
