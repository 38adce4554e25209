"""TOML files and `--set` options as plain tables."""

import copy
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from aromatwin.common.errors import UserError
from aromatwin.common.safe_toml import parse_toml, require_modest

MAX_FILE_BYTES = 1_000_000

Document = dict[str, Any]


def read_toml(path: Path) -> Document:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{path} is larger than {MAX_FILE_BYTES:,} bytes. Is it the right file?")
    try:
        # Text pasted from a web page has no-break spaces, which look like spaces but are not to TOML.
        document = parse_toml(
            path.read_text(encoding="utf-8-sig").replace("\N{NO-BREAK SPACE}", " "), str(path)
        )
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text, as TOML must be. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        remedy = (
            "A table or a key is given twice. Keep one heading for each table, and one line for each key."
            if str(error).startswith(("Cannot", "Duplicate"))
            else "Write numbers with a decimal point and no unit, text in straight quotes, "
            "and Windows paths in single quotes."
        )
        raise UserError(f"{path} is not valid TOML: {error}. {remedy}") from None
    if not document:
        raise UserError(f"{path} is empty. Was it saved?")
    return document


def parse_settings(settings: Iterable[str]) -> dict[str, object]:
    """Read `KEY=VALUE` options. A value is TOML, or else plain text."""
    changes: dict[str, object] = {}
    for setting in settings:
        key, equals, text = setting.partition("=")
        if not equals:
            raise UserError(f"--set {setting}: write KEY=VALUE, as in --set search.max_cycles=20.")
        try:
            changes[key.strip()] = parse_toml(f"value = {text}", f"--set {key[:80]}")["value"]
        except tomllib.TOMLDecodeError:
            changes[key.strip()] = text.strip()
    return changes


def changed(document: Document, changes: Mapping[str, object]) -> Document:
    document = copy.deepcopy(document)
    for dotted, value in changes.items():
        *tables, key = dotted.split(".")
        require_modest(None, dotted[:80], depth=len(tables) + 1)
        require_modest(value, dotted)
        table = document
        for name in tables:
            table = table.setdefault(name, {})
            if not isinstance(table, dict):
                raise UserError(f"{dotted} cannot be set, because {name} is not a table.")
        table[key] = copy.deepcopy(value)
    return document
