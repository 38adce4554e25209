"""What makes one edit of a formula better than another, for many trials at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from aromatwin.common.arrays import Mask
from aromatwin.common.errors import UserError
from aromatwin.design.editing.opinions import Opinions
from aromatwin.design.formulas import Material
from aromatwin.design.models import Scale
from aromatwin.design.smell.headspace import Blends
from aromatwin.design.smell.impressions import Palette
from aromatwin.design.spectra import Array, Indices
from aromatwin.design.targets import Goal

MOST_MOVED = 0.298
"""Of the base, solvents aside. A cost that sets in a little earlier keeps the tuning away from this wall."""
_MOST_SOLIDS = 0.2
"""Of the whole formula, unless the base has more. Beyond it they would hardly stay dissolved."""
_SECOND_OPINION, _FOREIGN = 1.3, 0.9
"""The weights of a wished change that a simpler model does not see, and of the share of the smell that is foreign."""
_MOVED, _SOFT_MARGIN = 0.4, 0.015
_LEEWAY, _TOO_FAR = 0.6, 4.0
"""Second opinions always ask for more. They get this much of a wish's tolerance. Beyond it, a miss counts more."""
_TOO_FAR_UNTUNED = 0.6
"""A further material for the same note goes too far at first, until tuning has lowered the earlier ones."""
_PRICE_WEIGHT = 0.05
"""The cost of making the formula dearer by the price of the shelf's median material."""


@dataclass(frozen=True, eq=False)
class Draft:
    materials: Indices
    """Places in `Problem.materials`."""
    shares: Array
    free: Indices
    """Places in `shares`: what has been changed, and may be tuned. The others keep their proportions."""


@dataclass(frozen=True, eq=False)
class Problem:
    """From `contents` to `keys`, each field has a row for each material."""

    palette: Palette
    scale: Scale
    goal: Goal
    held: Array
    """The values that the other descriptors are held near."""
    aim: Array
    """The wished values, and for their kin on the other panel, the least change that goes with them."""
    wish_weights: Array
    kin_weights: Array
    """Signed as the change is."""
    hold_weights: Array
    opinions: Opinions
    opinion_weights: Array
    """Of the wishes that second opinions must confirm, signed as the change is."""
    opinions_before: Array
    foreignness: Array
    """Of each molecule of the palette."""
    materials: Sequence[Material]
    contents: Blends
    base_shares: Array
    floors: Array
    caps: Array
    reach: Array
    """Its least and greatest share of what is not solvent, when there is a base."""
    dilutions: Array
    is_solvent: Mask
    solid_shares: Array
    change_costs: Array
    prices: Array
    keys: Indices
    """Equal for stereoisomers, and for stocks of one molecule."""
    candidates: Indices
    solvent: int
    most_materials: int
    most_moved: float
    wishes_on_strength: bool

    @property
    def has_base(self) -> bool:
        return bool((self.base_shares * ~self.is_solvent).any())

    def values(self, draft: Draft, shares: Array) -> Array:
        """The scores and the profile, for each row of shares of the draft's materials."""
        found = self.palette.predict(self._blends(draft.materials, shares))
        return np.hstack([found.scores, found.profile])

    def opinions_on(self, draft: Draft) -> Array:
        return self.opinions.on(self._blends(draft.materials, draft.shares[None]))

    def misses(self, draft: Draft, shares: Array) -> Array:
        return self._misses(self._blends(draft.materials, shares), draft.materials[None], shares, _TOO_FAR)

    def cost(self, draft: Draft, shares: Array) -> Array:
        costs = (self.misses(draft, shares) ** 2).sum(axis=1) + self.change_costs[
            draft.materials[draft.free]
        ].sum()
        return np.where(self.moved(draft, shares) > self.most_moved, np.inf, costs)

    def cost_with(self, draft: Draft, added: Indices, doses: Array) -> Array:
        """With one more material for each row. The others make room in proportion, whatever their limits."""
        doses = doses if len(draft.materials) else self.caps[added]
        own = self._blends(draft.materials, (1 - doses)[:, None] * draft.shares, 1 - doses)
        places, shares = self.contents.places[added], self.contents.shares[added] * doses[:, None]
        column_of = np.full(len(self.palette.parts.molecules), -1)
        column_of[own.places[0]] = range(own.places.shape[1])
        rows, columns = np.nonzero(column_of[places] >= 0)
        np.add.at(own.shares, (rows, column_of[places[rows, columns]]), shares[rows, columns])
        shares[rows, columns] = 0
        blends = Blends(np.hstack([own.places, places]), np.hstack([own.shares, shares]))
        materials = np.column_stack([np.tile(draft.materials, (len(added), 1)), added])
        amounts = np.column_stack([(1 - doses)[:, None] * draft.shares, doses])
        misses = self._misses(blends, materials, amounts, _TOO_FAR_UNTUNED if len(draft.free) else _TOO_FAR)
        return np.asarray(
            (misses**2).sum(axis=1)
            + self.change_costs[draft.materials[draft.free]].sum()
            + self.change_costs[added]
        )

    def added(self, draft: Draft, material: int, dose: float) -> Draft:
        free = np.append(draft.free, len(draft.shares))
        grown = Draft(np.append(draft.materials, material), np.append(draft.shares * (1 - dose), dose), free)
        return replace(grown, shares=self.within_limits(grown, grown.shares[None])[0])

    def within_limits(self, draft: Draft, amounts: Array) -> Array:
        """Each row scaled to a sum of 1, with whatever would pass a limit held at it.

        Where the caps sum to less, the result falls short of 1, and `filled` makes it up with solvent.
        """
        base, (least, most) = self.base_shares[draft.materials], self.reach[draft.materials].T
        floors, caps = self.floors[draft.materials], self.caps[draft.materials]
        amounts = np.maximum(amounts, 1e-30)
        is_neat = ~self.is_solvent[draft.materials]
        if (base * is_neat).any():
            # What is not being changed only makes room.
            room = (1 - MOST_MOVED) * base / (self.base_shares @ ~self.is_solvent)
            least = np.where(np.isin(np.arange(len(base)), draft.free), least, np.maximum(least, room))
            # These are shares of the whole, which each clipping changes a little.
            for _ in range(4):
                neat = (amounts @ is_neat)[:, None]
                amounts = np.where(is_neat, amounts.clip(neat * least, neat * most), amounts)
            # The base's solvent keeps its share, unless the strength is what is being tuned.
            follows = ~is_neat & (base > 0) & (not self.wishes_on_strength)
            per_neat = base / (self.base_shares @ ~self.is_solvent)
            amounts = np.where(follows, (amounts @ is_neat)[:, None] * per_neat, amounts)
        shares = amounts / amounts.sum(axis=1, keepdims=True)
        if ((floors <= shares) & (shares <= caps)).all():
            return np.asarray(shares)
        # The sum is linear in the scale between the scales at which a share meets a limit.
        bends = np.sort(np.hstack([floors / shares, caps / shares]), axis=1)
        sums = (bends[:, :, None] * shares[:, None]).clip(floors, caps).sum(axis=2)
        scales = np.array([np.interp(1, total, bend) for total, bend in zip(sums, bends, strict=True)])
        return np.asarray((scales[:, None] * shares).clip(floors, caps))

    def filled(self, draft: Draft) -> Draft:
        if not len(draft.materials):
            raise UserError("No ingredient is left to choose from. Exclude fewer, or add to the shelf.")
        if (rest := 1 - draft.shares.sum()) < 1e-9:
            return draft
        if len(draft.materials) >= self.most_materials or self.solvent in draft.materials:
            raise UserError(
                f"The caps and maxima allow only {1 - rest:.0%} of a formula. Raise some of them."
            )
        return Draft(np.append(draft.materials, self.solvent), np.append(draft.shares, rest), draft.free)

    def moved(self, draft: Draft, shares: Array) -> Array:
        return self._moved(draft.materials[None], shares)

    def _moved(self, materials: Indices, shares: Array) -> Array:
        base = self.base_shares * ~self.is_solvent
        if not base.any():
            return np.zeros(len(shares))
        neat = shares * ~self.is_solvent[materials]
        neat = neat / np.maximum(neat.sum(axis=1, keepdims=True), 1e-300)
        return np.asarray(1 - np.minimum(neat, base[materials] / base.sum()).sum(axis=1))

    def _blends(self, materials: Indices, shares: Array, total: Array | float = 1.0) -> Blends:
        """Each molecule once, since its strength follows its whole amount. Solvent makes up the total."""
        everything = np.append(materials, self.solvent)
        places, columns = np.unique(self.contents.places[everything], return_inverse=True)
        within = np.zeros((len(everything), len(places)))
        np.add.at(within, (np.arange(len(everything))[:, None], columns), self.contents.shares[everything])
        rest = np.maximum(total - shares.sum(axis=1), 0)
        return Blends(np.tile(places, (len(shares), 1)), np.column_stack([shares, rest]) @ within)

    def _misses(self, blends: Blends, materials: Indices, shares: Array, too_far: float) -> Array:
        """A row for each blend, whose sum of squares is its cost."""
        found, is_checked = self.palette.predict(blends), self.opinion_weights != 0
        values = np.hstack([found.scores, found.profile])
        seen = (self.opinions.on(blends) - self.opinions_before) * self.opinion_weights[is_checked]
        unconfirmed = (1 - seen).clip(0).reshape(len(seen), -1)
        foreign = (found.weights * self.foreignness[blends.places]).sum(axis=1)
        known = self.prices[~np.isnan(self.prices)]
        usual = max(float(np.median(known)), 1e-9) if len(known) else np.inf
        dearness = (np.nan_to_num(self.prices / usual, nan=len(known) > 0)[materials] * shares).sum(axis=1)
        moved = self._moved(materials, shares)
        wall = 30 * np.maximum(moved - self.most_moved + _SOFT_MARGIN, 0)
        solids = (self.solid_shares[materials] * shares).sum(axis=1)
        undissolved = 30 * np.maximum(solids - max(_MOST_SOLIDS, self.solid_shares @ self.base_shares), 0)
        beyond = (values - self.aim) * np.where(self.aim < self.goal.start, -1, 1)
        off = beyond.clip(max=0) + too_far * (beyond - _LEEWAY * self.goal.tolerance).clip(0)
        off = np.where(is_checked, off, beyond)
        wishes, kin = np.flatnonzero(self.wish_weights), np.flatnonzero(self.kin_weights)
        return np.column_stack(
            [
                off[:, wishes] * self.wish_weights[wishes],
                np.minimum((values - self.aim)[:, kin] * self.kin_weights[kin], 0),
                (values - self.held) * self.hold_weights,
                _SECOND_OPINION * unconfirmed,
                np.sqrt(_FOREIGN * foreign),
                _MOVED * moved,
                wall,
                undissolved,
                np.sqrt(_PRICE_WEIGHT * dearness),
            ]
        )
