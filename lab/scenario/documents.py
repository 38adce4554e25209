"""TOML files and `--set` options as plain tables, of a size and depth that are safe to check."""

import copy
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from aromatwin.common.errors import UserError

MAX_FILE_BYTES = 1_000_000
MAX_DEPTH = 20
_TOO_DEEP = f"nests lists or tables too deeply: the limit is {MAX_DEPTH}"
_KEY_PART = r"""(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+"""
_LONG_KEY = re.compile(rf"(?:^|[\[{{,])[ \t]*+(?:{_KEY_PART}){{{MAX_DEPTH}}}", re.MULTILINE)

Document = dict[str, Any]


def read_toml(path: Path) -> Document:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{path} is larger than {MAX_FILE_BYTES:,} bytes. Is it the right file?")
    try:
        # Text pasted from a web page has no-break spaces, which look like spaces but are not to TOML.
        document = _loads(path.read_text(encoding="utf-8-sig").replace("\N{NO-BREAK SPACE}", " "), str(path))
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text, as TOML must be. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UserError(
            f"{path} is not valid TOML: {error}. Write numbers with a decimal point and no unit, "
            "text in straight quotes, and Windows paths in single quotes."
        ) from None
    if not document:
        raise UserError(f"{path} is empty. Was it saved?")
    return document


def _loads(text: str, origin: str) -> Document:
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
    _require_modest(document, origin)
    return document


def _require_modest(value: object, origin: str, depth: int = 0) -> None:
    """Refuse what would overflow the stack when copied, or a float when checked."""
    if depth > MAX_DEPTH:
        raise UserError(f"{origin} {_TOO_DEEP}.")
    if isinstance(value, int) and value.bit_length() > 128:
        raise UserError(f"{origin} holds a number that is far too long.")
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            _require_modest(inner, origin, depth + 1)


def parse_settings(settings: Iterable[str]) -> dict[str, object]:
    """Read `KEY=VALUE` options. A value is TOML, or else plain text."""
    changes: dict[str, object] = {}
    for setting in settings:
        key, equals, text = setting.partition("=")
        if not equals:
            raise UserError(f"--set {setting}: write KEY=VALUE, as in --set search.max_cycles=20.")
        try:
            changes[key.strip()] = _loads(f"value = {text}", f"--set {key[:80]}")["value"]
        except tomllib.TOMLDecodeError:
            changes[key.strip()] = text.strip()
    return changes


def changed(document: Document, changes: Mapping[str, object]) -> Document:
    document = copy.deepcopy(document)
    for dotted, value in changes.items():
        *tables, key = dotted.split(".")
        if len(tables) >= MAX_DEPTH:
            raise UserError(f"{dotted[:80]} {_TOO_DEEP}.")
        _require_modest(value, dotted)
        table = document
        for name in tables:
            table = table.setdefault(name, {})
            if not isinstance(table, dict):
                raise UserError(f"{dotted} cannot be set, because {name} is not a table.")
        table[key] = copy.deepcopy(value)
    return document
