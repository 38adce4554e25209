"""What a user may say of a sensor's log. One set of keys serves files and live sensors."""

import codecs
import json
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from aromatwin.common.errors import UserError
from aromatwin.common.files import decode
from aromatwin.common.safe_toml import parse_toml
from aromatwin.common.section import Positive, Section, unknown_key


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise ValueError("write a text encoding, such as utf-8, cp1252 or shift-jis") from None
    return codecs.lookup(name).name


Column = Annotated[int, Field(ge=1)] | str
"""A name from the header, or a number from 1."""
Span = Annotated[list[float], Field(min_length=2, max_length=2)]


class Layout(Section):
    """How a log is laid out. Every key that is left out is worked out from the log, where that is safe."""

    encoding: Annotated[str, AfterValidator(_encoding)] | None = None
    separator: Literal[",", ";", "\t", " ", "|", "/", ":", "#", "&"] | None = None
    header: Annotated[list[str], Field(min_length=1)] | None = None
    """A name for every column, for a log that has none or has the wrong ones."""
    time_column: Column | None = None
    time_unit: Literal["s", "ms", "us", "min", "h"] | None = None
    time_format: str | None = None
    """As for `strptime`, such as `%d.%m.%y %H:%M:%S`."""
    rate_hz: Annotated[float, Field(gt=0, le=10_000)] | None = None
    """In place of times that are missing, have no unit or are too coarse."""
    channels: Annotated[list[Column], Field(min_length=1)] | None = None
    conditions: list[Column] | None = None
    """The columns of humidity, temperature and the like."""
    split_by: list[Column] | None = None
    """Columns that say which sensor or heater step a row belongs to. Each value gives its own channels."""
    scale: Positive = 1.0
    """Multiplies every channel. Their units are then unknown."""
    flag_column: Column | None = None
    """The column that shows the valve."""
    sample_flag: str | int | None = None
    """Its value while the sample is drawn."""
    response: Literal["rising", "falling"] | None = None
    """Which way most channels go on the sample."""
    exposures_s: list[Span] | None = None
    """When each exposure begins and ends, from a file's first row. An empty list means a steady level."""

    @property
    def rising(self) -> bool | None:
        return None if self.response is None else self.response == "rising"

    def as_toml(self) -> str:
        """The keys that are set, a line each."""
        keys = self.model_dump(exclude_defaults=True)
        return "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in keys.items())

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.rate_hz and (self.time_column or self.time_format):
            raise ValueError("rate_hz stands in for timestamps; give either it or time_column")
        turns_s = [turn_s for span in self.exposures_s or () for turn_s in span]
        if turns_s != sorted(set(turns_s)):
            raise ValueError("the times in exposures_s must rise, as in [[10, 40], [100, 130]]")
        return self


_LISTS = ("header", "channels", "conditions", "split_by")
MAX_LAYOUT_BYTES = 200_000


def stated_layout(given: Sequence[str], **more: object) -> Layout:
    """The layout in texts such as `conditions=1,2`, or in the TOML files that they name. Later ones win.

    Raises:
        UserError: A key is unknown, or its value does not fit.
    """
    keys: dict[str, object] = {}
    for text in given:
        key, is_key, value = (part.strip() for part in text.partition("="))
        keys |= {key: _value(key, value)} if is_key and key.isidentifier() else _keys_in(Path(text))
    try:
        return Layout.model_validate(keys | {key: value for key, value in more.items() if value is not None})
    except ValidationError as invalid:
        error = invalid.errors()[0]
        key = str(next(iter(error["loc"]), ""))
        unknown = error["type"] == "extra_forbidden"
        problem = (
            unknown_key(key, Layout.model_fields) if unknown else error["msg"].removeprefix("Value error, ")
        )
        raise UserError(f"The layout{f' key {key}' * bool(key)}{':' * (not unknown)} {problem}.") from None


def _value(key: str, text: str) -> object:
    """As in TOML, but a shell takes quotation marks away, so words and lists need none."""
    try:
        value = parse_toml(f"value = {text}", "--layout")["value"]
    except tomllib.TOMLDecodeError:
        if key in _LISTS:
            return [_value("", part.strip()) for part in text.strip("[]").split(",") if part.strip()]
        return {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text) if key == "separator" else text
    return [value] if key in _LISTS and not isinstance(value, list) else value


def _keys_in(path: Path) -> dict[str, object]:
    if not path.is_file() or path.stat().st_size > MAX_LAYOUT_BYTES:
        raise UserError(f"--layout {path} is neither KEY=VALUE nor a small file of layout keys.")
    try:
        # Keys that are copied from the page may have no-break spaces.
        return parse_toml(
            "\n".join(decode(path.read_bytes())[0].replace("\xa0", " ").splitlines()), str(path)
        )
    except tomllib.TOMLDecodeError as error:
        raise UserError(
            f"{path} is not TOML: {str(error)[:200]}. Paste the keys that `inspect` prints."
        ) from None
