"""An entry of `[liquids]` or `[substances]`."""

import math
from typing import Annotated, Any, Self

from pydantic import Discriminator, Field, StringConstraints, Tag, model_validator

from aromatwin.common.section import NonNegative, Positive, Section

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300)]


def whole_of(shares: dict[str, float], what: str) -> float:
    """Their sum, which must be about 1 or 100."""
    total = sum(shares.values())
    if not any(math.isclose(total, whole, rel_tol=0.02) for whole in (1, 100)):
        raise ValueError(f"{what} sum to {total:g}; write fractions that sum to 1, or percentages")
    return total


class LiquidTable(Section):
    """See `aromatwin.chemistry.liquids.Description`."""

    name: Name | None = None
    cas: (
        Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^\s*\d{2,7}-\d\d-\d\s*$")] | None
    ) = None
    psat_pa: Annotated[NonNegative, Field(le=1e7)] | None = None
    molar_volume_ml: Annotated[float, Field(ge=10, le=5000)] | None = None
    activity_coefficient: Annotated[Positive, Field(le=1e9)] | None = None
    mix: Annotated[dict[Name, Positive], Field(min_length=1, max_length=500)] | None = None
    vapours: Annotated[dict[Name, Annotated[float, Field(ge=0, le=1)]], Field(max_length=500)] | None = None
    measured: bool = False
    density_g_per_ml: Annotated[float, Field(ge=0.3, le=20)] | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        own = self.cas, self.psat_pa, self.molar_volume_ml, self.activity_coefficient
        kinds = self.mix is not None, self.vapours is not None, any(value is not None for value in own)
        if sum(kinds) > 1:
            raise ValueError("give one of: mix, vapours, or the values of a single substance")
        if self.mix:
            whole_of(self.mix, "the shares of mix")
        return self


def _form(entry: Any) -> str:
    return "a table" if isinstance(entry, dict | LiquidTable) else "a name"


LiquidEntry = Annotated[
    Annotated[Name, Tag("a name")] | Annotated[LiquidTable, Tag("a table")], Discriminator(_form)
]
"""A name or a CAS number, or a table."""
