"""Text to numbers, flags and lists, exactly as GLib, yaml-cpp and C's `strto*` do it."""

import math
import re
from collections.abc import Callable, Sequence

BLANKS = " \t\n\f\r"
"""What GLib takes for white space."""
_C_BLANKS = r"[ \t\n\v\f\r]*"
_DECIMAL = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?"
_HEXADECIMAL = r"0x(?:[0-9a-f]+\.?[0-9a-f]*|\.[0-9a-f]+)(?:p[-+]?[0-9]+)?"
_STRTOL = re.compile(_C_BLANKS + r"([-+]?)0*([0-9]+)")
_STRTOD = re.compile(
    rf"{_C_BLANKS}([-+]?(?:{_HEXADECIMAL}|{_DECIMAL}|inf(?:inity)?|nan))(?:(?<=nan)\(\w*\))?",
    re.I | re.A,
)
_ESCAPES = {"s": " ", "n": "\n", "t": "\t", "r": "\r", "\\": "\\"}
_INT32 = range(-(1 << 31), 1 << 31)
_UINT32 = range(1 << 32)


class BadValue(ValueError):
    """Its text continues a sentence that starts with the key's name."""


def text_of(value: float | str | Sequence[float | str]) -> str:
    """The reverse, without a syntax's escapes."""
    if isinstance(value, str):
        return value
    if isinstance(value, int):
        return str(int(value))
    return f"{value:.9g}" if isinstance(value, float) else ";".join(map(text_of, value))


def leading_integer(text: str) -> tuple[int, str] | None:
    """The decimal number that `text` starts with, and the rest."""
    found = _STRTOL.match(text)
    # Python refuses very long numbers, and 21 digits overflow any C type.
    return (int(found[1] + found[2][:21]), text[found.end() :]) if found else None


def leading_float(text: str) -> tuple[float, str] | None:
    found = _STRTOD.match(text)
    if not found:
        return None
    read: Callable[[str], float] = float.fromhex if "x" in found[1].lower() else float
    try:
        return read(found[1]), text[found.end() :]
    except OverflowError:
        return math.inf, text[found.end() :]


def glib_integer(text: str) -> int:
    """What follows a blank is ignored, even where no digit came before it."""
    value, rest = leading_integer(text) or (0, text)
    if not text or rest[:1] not in BLANKS:
        raise BadValue("needs a whole number")
    return _fitting(value, _INT32)


def glib_float(text: str) -> float:
    found = leading_float(text)
    if not found or found[1]:
        raise BadValue("needs one plain number")
    return found[0]


def glib_boolean(text: str) -> int:
    word = text.rstrip(BLANKS)
    if word not in ("0", "1", "false", "true"):
        raise BadValue("needs 0, 1, true or false")
    return int(word in ("1", "true"))


def glib_string(text: str, escapes: dict[str, str] = _ESCAPES) -> str:
    def unescape(found: re.Match[str]) -> str:
        if found[1] not in escapes:
            raise BadValue("has a backslash that starts no escape")
        return escapes[found[1]]

    if re.search("[\ud800-\udfff]", text):
        raise BadValue("needs UTF-8 text")
    return re.sub(r"\\(.?)", unescape, text, flags=re.S)


def glib_list(text: str) -> list[str]:
    """One final `;` is a terminator, and `\\;` stands for the character itself."""
    items = re.findall(r"((?:\\.?|[^;\\])*)(?:;|\Z)", text, re.S)[:-1]
    return [glib_string(item, {**_ESCAPES, ";": ";"}) for item in items]


def yaml_integer(text: str, unsigned: bool = False) -> int:
    """yaml-cpp's `as<int>`, which knows C's octal and hexadecimal prefixes."""
    found = re.fullmatch(r"([-+]?)(0[xX][0-9a-fA-F]+|0[0-7]*|[1-9][0-9]{0,20})" + _C_BLANKS, text)
    if not found:
        raise BadValue("needs a whole number")
    if unsigned and found[1] == "-":
        raise BadValue("needs a whole number that is not negative")
    base = 16 if "x" in found[2].lower() else 8 if found[2][0] == "0" else 10
    return _fitting(int(found[1] + found[2], base), _UINT32 if unsigned else _INT32)


def yaml_float(text: str) -> float:
    if re.fullmatch(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)", text):
        return float(text.replace(".", ""))
    if not re.fullmatch(rf"[-+]?{_DECIMAL}{_C_BLANKS}", text, re.I) or math.isinf(float(text)):
        raise BadValue("needs one plain number")
    return float(text)


def cpp_integer(text: str, unsigned: bool = False) -> int:
    """`std::stoi` and `std::stoul`, which stop at the first character that is no digit."""
    found = leading_integer(text)
    if not found:
        raise BadValue("needs a whole number")
    return _fitting(found[0], range(1 - (1 << 64), 1 << 64) if unsigned else _INT32)


def cpp_float(text: str) -> float:
    """`std::stod`, which stops likewise."""
    found = leading_float(text)
    if not found or (math.isinf(found[0]) and "inf" not in text.lower()):
        raise BadValue("needs one plain number")
    return found[0]


def _fitting(value: int, limits: range) -> int:
    if value not in limits:
        raise BadValue("needs a number that fits 32 bits")
    return value
