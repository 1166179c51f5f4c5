"""Small numbers as words, as prose has them. Others stay figures."""

CARDINALS = dict(enumerate("one two three four five six seven eight nine ten".split(), 1))
ORDINALS = dict(enumerate("first second third fourth fifth sixth seventh eighth ninth tenth".split(), 1))


def cardinal(number: float) -> str:
    """Return "five" for 5."""
    if number in CARDINALS:
        return CARDINALS[int(number)]
    return f"{number:g}"


def ordinal(number: int) -> str:
    """Return "fifth" for 5."""
    return ORDINALS.get(number, f"{number}th")


def fraction(parts: int) -> str:
    """Name one of so many equal parts: "tenth" for 10."""
    if parts == 2:
        return "half"
    return ORDINALS.get(parts, f"1/{parts}")
