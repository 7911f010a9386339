"""A small library's catalogue, as tools."""

from callsite import ToolError

BOOKS = {
    "B-101": {"title": "Tides of the North", "author": "Ines Marlow", "branch": "Harbour"},
    "B-102": {"title": "A Field Guide to Moss", "author": "Tobias Wren", "branch": "Hillside"},
    "B-103": {"title": "The Salt Ledger", "author": "Ines Marlow", "branch": "Central"},
    "B-104": {"title": "Clockwork Orchards", "author": "Priya Oakes", "branch": "Harbour"},
}


def search(words: str) -> list[dict]:
    """Find books by words from the title or the author. Gives each one's id and title."""
    return [
        {"id": number, "title": book["title"]}
        for number, book in BOOKS.items()
        if words.lower() in f"{book['title']} {book['author']}".lower()
    ]


def details(book_id: str) -> dict:
    """A book's title, author and branch."""
    if book_id not in BOOKS:
        raise ToolError(f"There is no book {book_id}. Find its id with search.")
    return BOOKS[book_id]


TOOLS = [search, details]
