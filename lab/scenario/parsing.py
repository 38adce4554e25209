"""Checking a document against its model, with errors that name the key."""

from pathlib import Path
from types import GenericAlias
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from aromatwin.common.errors import UserError
from aromatwin.common.section import unknown_key
from aromatwin.lab.scenario.documents import Document

Model = TypeVar("Model", bound=BaseModel)


def parse(
    model: type[Model], document: Document, origin: str, folder: Path = Path(), *, stored: bool = False
) -> Model:
    """Check a document against any `Section`."""
    try:
        return model.model_validate(document, context={"folder": folder, "stored": stored})
    except ValidationError as invalid:
        # A misspelt key is also a missing one, and its spelling is the cause.
        errors = sorted(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
        raise refusal(origin, [_explain(model, document, error) for error in errors]) from None


def refusal(origin: str, problems: list[str]) -> UserError:
    first = list(dict.fromkeys(problems))[:5]
    return UserError(f"{origin}: " + "\n  Also ".join(f"{problem}." for problem in first))


def _explain(model: type[BaseModel], document: Document, error: ErrorDetails) -> str:
    place = _place(document, error)
    if error["type"] == "missing":
        return f"{place} is missing"
    if error["type"] == "extra_forbidden":
        return f"{place} {unknown_key(str(error['loc'][-1]), _keys_beside(model, error['loc']))}"
    reason = error["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if isinstance(error["input"], dict | list):
        return f"{place}: {reason}"
    hint = ", with no quotes and in the key's own unit" if error["type"] in {"float_type", "int_type"} else ""
    return f"{place} = {error['input']!r}: {reason}{hint}"


def _place(document: Document, error: ErrorDetails) -> str:
    """The dotted key, without the steps that pydantic adds for the members of a union."""
    place = ""
    value: Any = document
    for step in error["loc"]:
        if isinstance(value, list) and isinstance(step, int):
            place, value = f"{place}[{step + 1}]", value[step]
        elif isinstance(value, dict) and step in value:
            place, value = f"{place}.{step}", value[step]
    if error["type"] == "missing":
        place += f".{error['loc'][-1]}"
    return place.removeprefix(".") or "the file"


def _keys_beside(model: type[BaseModel], location: tuple[int | str, ...]) -> list[str]:
    models = [model]
    for step in location[:-1]:
        fields = [owner.model_fields[str(step)] for owner in models if step in owner.model_fields]
        models = [inner for field in fields for inner in _models_in(field.annotation)] or models
    keys = dict.fromkeys(key for owner in models for key in owner.model_fields)
    return [key for key in keys if key != location[-1]]


def _models_in(annotation: object) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and not isinstance(annotation, GenericAlias):
        return [annotation] if issubclass(annotation, BaseModel) else []
    return [model for argument in get_args(annotation) for model in _models_in(argument)]
