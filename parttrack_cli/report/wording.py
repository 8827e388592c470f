"""Helpers for the report's captions and names."""


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def sentences(*parts: str) -> str:
    """Joined by spaces, without the empty ones."""
    return " ".join(filter(None, parts))


def one_line(text: str) -> str:
    return text if text.isprintable() else "".join(sign if sign.isprintable() else " " for sign in text)


def capital(text: str) -> str:
    """With a capital first letter. Unlike str.capitalize, it leaves "success AUC" its others."""
    return text[:1].upper() + text[1:]
