"""What joins the other packages, and the way in for notebooks.

from aromatwin.lab import load_scenario, open_run, simulate

run = simulate(load_scenario("ternary", {"seed": 3}))
run.result["recipe"]
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aromatwin.lab.planning.study import plan
    from aromatwin.lab.runs.record import Run, open_run
    from aromatwin.lab.runs.simulate import simulate
    from aromatwin.lab.scenario.load import load_scenario

__all__ = ["Run", "load_scenario", "open_run", "plan", "simulate"]
_HOMES = {
    "Run": "runs.record",
    "load_scenario": "scenario.load",
    "open_run": "runs.record",
    "plan": "planning.study",
    "simulate": "runs.simulate",
}


def __getattr__(name: str) -> object:
    # Every command passes through this package, and most need none of these.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
