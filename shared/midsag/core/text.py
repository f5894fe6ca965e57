"""Sanitising text from the bus for a terminal."""


def sanitise_text(text: str) -> str:
    """One line, with no escape sequence or change of writing direction."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
