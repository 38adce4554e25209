"""Fitting one channel's film to its curves.

A sensor repeats a curve's shape far better than its height. So each curve's misfit is split into the
two, and each part is weighted by its own scatter. Weak priors hold whatever the curves leave open.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from aromatwin.common.arrays import Array
from aromatwin.twin.array import conductance_ratio
from aromatwin.twin.films import Films
from aromatwin.twin.fitting.curves import Curves
from aromatwin.twin.fitting.response import Headspaces, respond

SHAPE_FREEDOM = 12.0
"""Errors along a curve are correlated: its shape counts as this many independent numbers.

With fewer, one badly made blend bends the fit through its heights. With more, the films' own misfit does.
"""
FIRST_SCATTER = (0.03, 0.03)
LEAST_SCATTER = (0.002, 0.001)
"""Of height and of shape."""
FAINT = 0.1
"""Below this share of the usual height, errors count as absolute rather than relative."""
OUTLIER_SIGMAS = 4.0
MEDIAN_TO_SIGMA = 1.8
"""1.48 for a normal distribution, and more for what the fit takes out."""
STEP = 1e-6

# Logarithms, of times as shares of one exposure. No two coincide, since slopes are unreliable where they do.
USUAL_LAG = -3.5
GRID_UPTAKE = np.linspace(-3.9, 2.6, 27)
GRID_RELAX = np.linspace(-2, 2, 9)
GRID_RATIO = np.linspace(-1.25, 1.75, 13)


@dataclass(frozen=True, eq=False)
class ChannelFit:
    films: Films
    drift_per_h: float
    baseline: float
    power: float
    height_errors: Array
    """By reading: the relative change of gain that would give the measured height. NaN if not measured."""
    error_ratios: Array
    """Standard errors over the prior's: near 1 is undetermined. See `split` for the order."""
    gain_errors: Array
    """By vapour: the standard error of its largest contribution, as a share of the channel's signal."""


def split(parameters: Array) -> tuple[Array, Array, Array]:
    """By vapour the gains, then the uptakes; then relaxation, ratio, lag, bend and drift."""
    vapours = (parameters.shape[-1] - 5) // 2
    return parameters[..., :vapours], parameters[..., vapours:-5], parameters[..., -5:]


def scales_of(sizes: Array, usual: Array) -> Array:
    """The usual scatter, or more for a reading that lies far outside it, so that little is made of that one."""
    return np.asarray(usual * np.sqrt(1 + (sizes / (OUTLIER_SIGMAS * usual)) ** 4))


class ChannelProblem:
    """One channel, fitted once on creation.

    Parameters are scaled to be near 1: by the signal's size, each vapour's top level and the exposure.
    """

    def __init__(
        self, curves: Curves, channel: int, usable: NDArray[np.bool_], gas: Headspaces, resistive: bool
    ) -> None:
        signal, rest, gas = (
            curves.signal[channel, usable],
            curves.rest[channel, usable, None],
            gas.only(usable),
        )
        self._turns_s, self._time_s, self._gas = curves.turns_s, curves.time_s, gas
        self._signal, self._rest, self._usable, self._resistive = signal, rest, usable, resistive
        self._shared = np.zeros(len(signal))
        self._baseline = float(np.median(rest))
        # A metal oxide's conductance adds to that at rest. Its errors are weighed as those of a logarithm.
        self._response = self._baseline * (1 / signal - 1 / rest) if resistive else signal - rest
        self._weights = 1 / (1 + np.abs(self._response)) if resistive else np.ones_like(signal)
        self._wanted = self._response * self._weights
        heights = np.linalg.norm(self._wanted, axis=1)
        self._faint = FAINT * float(heights.mean())
        self._heights = np.hypot(heights, self._faint)
        self._size = float(np.abs(self._response).max(axis=1).mean())
        self._top = np.maximum(gas.levels.max(axis=0), 1e-12)
        self._exposure_s = float(self._turns_s[1]) if len(self._turns_s) else 1.0
        self._span_h = max(float(gas.hours.max()), 1.0)
        self._scatter = np.outer(FIRST_SCATTER, np.ones(len(signal)))

        vapours = len(self._top)
        self._centre = np.array([0.0] * vapours + [-0.7] * vapours + [0.0, 0.0, USUAL_LAG, 0.0, 0.0])
        spread = np.diag([10.0**2] * vapours + [1.0] * vapours + [2.0**2, 1.5**2, 1.5**2, 0.5**2, 0.1**2])
        spread[vapours:-5, vapours:-5] += 2.0**2  # A film that is slow for one vapour is slow for all.
        self._prior_sd = np.sqrt(np.diag(spread))
        self._prior = np.linalg.cholesky(np.linalg.inv(spread)).T

        starts = self._grid_starts(USUAL_LAG) if len(self._turns_s) else [self._with_gains(self._centre)]
        self._parameters = self._descend(self._best(starts), 12)

    @property
    def lag(self) -> float:
        return float(self._parameters[-3])

    def try_lag(self, lag: float) -> None:
        """A fit can mistake a quick film for the gas line. Start again from the lag of the other channels."""
        gains, uptakes, _ = split(alike := self._parameters.copy())
        uptakes[:] = np.average(uptakes, weights=np.abs(gains) + 1e-9)
        alike[-3:-1] = lag, 0
        # A gain against the main one's sign is often a bend in disguise.
        gains = split(alike := self._with_gains(alike))[0]
        main = gains[np.abs(gains).argmax()]
        gains[gains * main < 0] = 0.05 * main
        starts = [self._parameters, alike, *self._grid_starts(lag)]
        self._parameters = self._best([self._descend(start, 8) for start in starts])

    @property
    def height_errors(self) -> Array:
        """By reading: how far the measured height lies above the fitted one, relative. NaN if not measured."""
        errors = np.full(len(self._usable), np.nan)
        errors[self._usable] = self._errors(self._respond(self._parameters[None]))[0][0]
        return errors

    @property
    def misfit(self) -> float:
        """The share of the raw curves' variation that is left."""
        response = self._respond(self._parameters[None])[0]
        if self._resistive:
            fitted = self._baseline / np.maximum(self._baseline / self._rest + response, 1e-3)
        else:
            fitted = self._rest + response
        return float(((self._signal - fitted) ** 2).sum() / ((self._signal - self._rest) ** 2).sum())

    def reweigh(self, shared: Array) -> None:
        """Take the scatter from what is left, beyond each reading's `shared` error of height."""
        height, shape = self._errors(self._respond(self._parameters[None]))
        sizes = np.array([np.abs(height[0] - shared[self._usable]), np.linalg.norm(shape[0], axis=1)])
        usual = np.maximum(np.median(sizes, axis=1) * [MEDIAN_TO_SIGMA, 1.0], LEAST_SCATTER)
        self._scatter = scales_of(sizes, usual[:, None])

    def refit(self, shared: Array) -> None:
        self._shared = shared[self._usable]
        self._parameters = self._descend(self._parameters, 20)

    def add_evidence(self, precision: Array, pull: Array) -> None:
        """Add to the normal equations of the shared errors what this channel's own parameters cannot explain."""
        residuals, count = self._residuals(self._parameters[None])[0], len(self._shared)
        basis = np.linalg.qr(self._jacobian(self._parameters))[0]
        weights = 1 / self._scatter[0]
        own = np.diag(weights**2) - (explained := basis[:count] * weights[:, None]) @ explained.T
        precision[np.ix_(self._usable, self._usable)] += own
        pull[self._usable] += (
            weights * residuals[:count] - explained @ (residuals @ basis) + own @ self._shared
        )

    def result(self) -> ChannelFit:
        parameters, jacobian = self._parameters, self._jacobian(self._parameters)
        errors = np.sqrt(np.diag(np.linalg.inv(jacobian.T @ jacobian)))
        films, drift_per_h = self._films(parameters[None])
        power = float(self._powers(parameters[None])[0]) if self._resistive else 0.0
        return ChannelFit(
            films,
            float(drift_per_h[0]),
            self._baseline,
            power,
            self.height_errors / (power or 1.0),
            errors / self._prior_sd,
            split(errors)[0] / max(float(np.abs(split(parameters)[0]).sum()), 1.0),
        )

    def _films(self, batch: Array) -> tuple[Films, Array]:
        gains, uptakes, others = split(batch.clip(-1e3, 1e3))
        sizes = (1 + self._size) ** (1 / self._powers(batch)[:, None]) - 1 if self._resistive else self._size
        relax, ratio, lag = np.exp(others[:, :3].clip(-9, 9)).T
        bend = np.sinh(2 * others[:, 3].clip(-5, 5)) / 2  # Most films bend a little, and a few a great deal.
        unit_s = self._exposure_s
        films = Films(
            gains * sizes / self._top,
            unit_s * np.exp(uptakes.clip(-9, 9)),
            unit_s * relax,
            ratio,
            np.zeros(len(batch)) if self._resistive else bend / self._size,
            unit_s * lag,
        )
        return films, others[:, 4].clip(-5, 5) / self._span_h

    def _respond(self, batch: Array) -> Array:
        response = respond(*self._films(batch), self._gas, self._turns_s, self._time_s)
        if self._resistive:
            return conductance_ratio(response, self._powers(batch)[:, None, None]) - 1
        return response

    @staticmethod
    def _powers(batch: Array) -> Array:
        """A metal oxide has a power law in place of a bend."""
        return np.asarray(np.exp(-batch[:, -2].clip(-2, 3)))

    def _errors(self, response: Array) -> tuple[Array, Array]:
        """Of height (batch x readings) and of shape (batch x readings x times), both relative."""
        fitted = response * self._weights
        height = np.sqrt(np.einsum("brt,brt->br", fitted, fitted)) + 1e-300
        along = np.einsum("brt,rt->br", fitted, self._wanted) / height
        shape = (self._wanted - fitted * (along / height)[:, :, None]) / self._heights[:, None]
        return np.arcsinh(along / self._faint) - np.arcsinh(height / self._faint), shape

    def _residuals(self, batch: Array) -> Array:
        height, shape = self._errors(self._respond(batch))
        shape *= np.sqrt(SHAPE_FREEDOM) / self._scatter[1, :, None]
        prior = (batch - self._centre) @ self._prior.T
        return np.hstack([(height - self._shared) / self._scatter[0], shape.reshape(len(batch), -1), prior])

    def _jacobian(self, parameters: Array) -> Array:
        """All the finite differences at once, each as a channel of its own."""
        residuals = self._residuals(parameters + STEP * np.eye(len(parameters) + 1, len(parameters), -1))
        return np.asarray((residuals[1:] - residuals[0]).T / STEP)

    def _descend(self, start: Array, steps: int) -> Array:
        def residuals(parameters: Array) -> Array:
            return np.asarray(self._residuals(parameters[None])[0])

        return least_squares(residuals, start, self._jacobian, method="lm", ftol=1e-3, max_nfev=steps).x

    def _best(self, trials: list[Array]) -> Array:
        return trials[int((self._residuals(np.array(trials)) ** 2).sum(axis=1).argmin())]

    def _grid_starts(self, lag: float) -> list[Array]:
        """For quick, middling and slow relaxation: the shapes on a grid that best suit each vapour's curve."""
        vapours, levels = len(self._top), self._gas.levels / self._top
        inverse = np.linalg.inv(levels.T @ levels + 1e-3 * len(levels) * np.eye(vapours))
        by_vapour = inverse @ levels.T @ self._response / np.sqrt(np.diag(inverse))[:, None]
        fits = (_grid_shapes(tuple(self._turns_s), tuple(self._time_s), lag) @ by_vapour.T) ** 2
        starts = []
        for band in np.split(np.arange(len(GRID_RELAX)), 3):
            totals = fits[band].max(axis=2).sum(axis=2)
            row, ratio = np.unravel_index(totals.argmax(), totals.shape)
            start = self._centre.copy()
            start[vapours:-5] = GRID_UPTAKE[fits[band[row], ratio].argmax(axis=0)]
            start[-5:-2] = GRID_RELAX[band[row]], GRID_RATIO[ratio], lag
            starts.append(self._with_gains(start))
        return starts

    def _with_gains(self, parameters: Array) -> Array:
        """Gains enter linearly while there is no bend."""
        vapours = len(self._top)
        batch = np.tile(parameters, (vapours, 1))
        batch[:, :vapours] = np.eye(vapours)
        terms = (self._respond(batch) * self._weights / self._heights[:, None]).reshape(vapours, -1)
        wanted = (self._wanted / self._heights[:, None]).ravel()
        ridge = 1e-3 * np.trace(terms @ terms.T) / vapours * np.eye(vapours)
        return np.concatenate(
            [np.linalg.solve(terms @ terms.T + ridge, terms @ wanted), parameters[vapours:]]
        )


@lru_cache(maxsize=2)
def _grid_shapes(turns_s: tuple[float, ...], time_s: tuple[float, ...], lag: float) -> Array:
    """Relaxations x ratios x uptakes x times, each curve of unit length."""
    relax, ratio, uptake = np.exp(list(product(GRID_RELAX, GRID_RATIO, GRID_UPTAKE))).T
    ones, unit_s = np.ones_like(relax), turns_s[1]
    films = Films(
        ones[:, None],
        unit_s * uptake[:, None],
        unit_s * relax,
        ratio,
        0 * ones,
        unit_s * np.exp(lag) * ones,
    )
    alone = Headspaces(np.ones((1, 1)), np.zeros(1), np.zeros((1, 1)), np.full(1, np.inf))
    shapes = respond(films, 0 * ones, alone, np.array(turns_s), np.array(time_s))[:, 0]
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
    return shapes.reshape(len(GRID_RELAX), len(GRID_RATIO), len(GRID_UPTAKE), -1)
