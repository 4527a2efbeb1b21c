"""Cutting text into pieces: brackets, strings and comments."""

import re

from tf2hlo.xla.ir.errors import HloError
from tf2hlo.xla.ir.limits import MAX_NESTING, require_within

STRING = r'"[^"\\]*+(?:\\[\s\S][^"\\]*+)*+"'
FLAT_BRACES = rf'\{{(?:[^][(){{}}"]++|{STRING})*+\}}'

_STRING = re.compile(STRING)
_STRING_OR_COMMENT = re.compile(rf"({STRING}?)|//.*|/\*[\s\S]*?(?:\*/|\Z)")
_BRACKET = re.compile(rf"{STRING}?|[][(){{}}]")
_OPENING = re.compile(r'["[({]')
_FLAT_BRACES = re.compile(FLAT_BRACES)
_FLAT_WORD = re.compile(rf'(?:[^\s,"]++|{STRING})++')
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_SPACE = re.compile(r"\s*")
_UNPRINTABLE = re.compile(rb'[^ -~]|["\\]')
_ESCAPE = re.compile(rb"\\(?:([0-3]?[0-7]{1,2})|x([0-9a-fA-F]{1,2})|([\s\S]))")
_LETTERS = dict(zip(b"abfnrtv", b"\a\b\f\n\r\t\v", strict=True))


def shown(text: str) -> str:
    """The start of some text, for an error message."""
    text = text.strip().partition("\n")[0]
    return repr(text if len(text) <= 60 else text[:57] + "...")


def without_comments(text: str) -> str:
    """Lines keep their numbers."""
    if "/*" not in text and "//" not in text:
        return text
    return _STRING_OR_COMMENT.sub(lambda m: m[1] or "\n" * m[0].count("\n") or " ", text)


def group_end(text: str, start: int) -> int:
    """Where the bracket or string that opens at `start` ends."""
    if flat := _FLAT_BRACES.match(text, start) or _STRING.match(text, start):
        return flat.end()
    expected = []
    for match in _BRACKET.finditer(text, start):
        if match[0] in _CLOSING:
            expected.append(_CLOSING[match[0]])
            require_within(MAX_NESTING, len(expected), "brackets are nested {} deep")
        elif match[0][0] != '"':
            if not expected or match[0] != expected.pop():
                break
            if not expected:
                return match.end()
    raise HloError(f"{shown(text[start : start + 80])} is not closed")


def split(text: str, separator: str = ",") -> list[str]:
    """Splits outside brackets and strings, and strips the pieces. Blank text has none."""
    if not _OPENING.search(text):
        return [piece.strip() for piece in text.split(separator)] if text.strip() else []
    pieces: list[list[str]] = [[]]
    position = 0
    while position < len(text):
        opening = _OPENING.search(text, position)
        start = opening.start() if opening else len(text)
        first, *others = text[position:start].split(separator)
        pieces[-1].append(first)
        pieces += ([other] for other in others)
        position = group_end(text, start) if opening else start
        pieces[-1].append(text[start:position])
    return ["".join(piece).strip() for piece in pieces]


def inside(text: str, brackets: str = "{}") -> str:
    if len(text) < 2 or text[0] + text[-1] != brackets:
        raise HloError(f"expected {brackets[0]}...{brackets[1]}, found {shown(text)}")
    return text[1:-1]


def key_values(text: str) -> dict[str, str]:
    """Reads `{a=1 b="c"}`, with or without commas."""
    if not _OPENING.search(_STRING_OR_COMMENT.sub("", body := inside(text))):
        pieces = _FLAT_WORD.findall(body)
    else:
        pieces = [word for piece in split(body) for word in split(piece, " ") if word]
    return {key: value for key, _, value in (piece.partition("=") for piece in pieces)}


def parse_int(text: str) -> int:
    if not re.fullmatch(r"-?[0-9]{1,100}", text):
        raise HloError(f"expected an integer, found {shown(text)}")
    return int(text)


def parse_float(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise HloError(f"expected a number, found {shown(text)}") from None


def quote(text: str) -> str:
    """As ASCII, with C's escapes."""
    escaped = _UNPRINTABLE.sub(
        lambda m: b"\\" + m[0] if m[0] in b'"\\' else b"\\%03o" % m[0][0],
        text.encode("utf-8", "surrogatepass"),
    )
    return f'"{escaped.decode()}"'


def unquote(text: str) -> str:
    body = inside(text, '""')
    if "\\" not in body:
        return body
    raw = _ESCAPE.sub(_unescaped, body.encode("utf-8", "surrogatepass"))
    try:
        return raw.decode("utf-8", "surrogatepass")
    except UnicodeDecodeError:
        return raw.decode("utf-8", "replace")


def _unescaped(match: re.Match[bytes]) -> bytes:
    octal, hexadecimal, other = match.groups()
    if other:
        return bytes([_LETTERS.get(other[0], other[0])])
    return bytes([int(octal, 8) if octal else int(hexadecimal, 16)])


class Scanner:
    """A position in text that has no comments."""

    def __init__(self, text: str) -> None:
        self.text, self.position = text, 0

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.position):
            self.position = match.end()
        return match

    def expect(self, pattern: re.Pattern[str], what: str) -> re.Match[str]:
        if match := self.take(pattern):
            return match
        found = shown(self.text[self.position : self.position + 80]) if self.peek() else "the end"
        raise HloError(f"expected {what}, found {found}")

    def peek(self) -> str:
        """Skips space, and gives the next character, if there is one."""
        self.take(_SPACE)
        return self.text[self.position : self.position + 1]

    def group(self) -> str:
        """The bracket or string that opens here."""
        start, self.position = self.position, group_end(self.text, self.position)
        return self.text[start : self.position]
