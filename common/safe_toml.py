"""TOML of a depth and with numbers that are safe to copy and to check."""

import re
import tomllib
from typing import Any

from aromatwin.common.errors import UserError

MAX_DEPTH = 20
_TOO_DEEP = f"nests lists or tables too deeply: the limit is {MAX_DEPTH}"
_KEY_PART = r"""(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+"""
_LONG_KEY = re.compile(rf"(?:^|[\[{{,])[ \t]*+(?:{_KEY_PART}){{{MAX_DEPTH}}}", re.MULTILINE)


def parse_toml(text: str, origin: str) -> dict[str, Any]:
    """Raises `TOMLDecodeError` for what is no TOML, and `UserError` for what is too deep or too long."""
    try:
        # tomllib takes quadratic time over a dotted key.
        if _LONG_KEY.search(text):
            raise RecursionError
        document = tomllib.loads(text)
    except RecursionError:
        raise UserError(f"{origin} {_TOO_DEEP}.") from None
    except tomllib.TOMLDecodeError:
        raise
    except ValueError:  # Python refuses to read an integer of over 4,300 digits.
        raise UserError(f"{origin} holds a number that is far too long.") from None
    require_modest(document, origin)
    return document


def require_modest(value: object, origin: str, depth: int = 0) -> None:
    """Refuse what would overflow the stack when copied, or a float when checked."""
    if depth > MAX_DEPTH:
        raise UserError(f"{origin} {_TOO_DEEP}.")
    if isinstance(value, int) and value.bit_length() > 128:
        raise UserError(f"{origin} holds a number that is far too long.")
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            require_modest(inner, origin, depth + 1)
