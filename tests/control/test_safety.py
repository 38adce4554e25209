"""The real controller under random scenarios, hostile strategies, faults and crashes."""

import math
import os
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, reject, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from aromatwin.common.errors import UserError
from aromatwin.control import events as ev
from aromatwin.control.evidence import Contradiction, Estimate
from aromatwin.control.moves import FreeLimits, list_moves
from aromatwin.devices.roles import EXTRAS
from aromatwin.lab.runs.plan import plan_for
from aromatwin.lab.scenario.load import parse_scenario
from aromatwin.twin.faults import USUAL_DEVICES, Fault
from support.world import Process, World, free_move, nth

CHEMICALS = ["methanol", "2-propanol", "ethanol", "water", "1-octanol"]
DEVICES = ["drain", "carrier", "purge", "stirrer", "sensor"]
WAITS = st.integers(0, 3000)
SPELLS = st.sampled_from([400, 20, 3000])
SHIFTS = st.fixed_dictionaries(
    {
        "length": st.integers(1, 10_000),
        "ending": st.sampled_from(["kill", "kill", "ctrl-c", "disk full", "bug"]),
        "after": st.booleans(),
        "temper": st.sampled_from(["random", "fill", "empty", "wild", "reckless fill", "reckless empty"]),
        "verdict": st.sampled_from(["none", "closest", "none", "closest", "reread", "fault"]),
        "stood_s": st.sampled_from([600, 0, 2, 40_000]),
        "power_cut": st.booleans(),
    }
)
PUMP_UPSETS = st.sampled_from(["stall", "refused", "lost_ack", "reboot"])
EARLY_UPSETS = st.tuples(PUMP_UPSETS, st.integers(1, 6))
ONE_IN_FOUR = st.sampled_from([False, True, False, False])
MENDED_S = 10**6
TALLY = Counter()


class Moody:
    """A strategy whose temper the state machine changes."""

    temper, verdict, may_conclude = "random", "none", False

    def __init__(self, limits, seed):
        self.full_limits, self.rng = limits, np.random.default_rng(seed)

    def choose(self, evidence, pot_ml, limits, _):
        temper, rng = self.temper, self.rng
        if temper == "wild":
            self.temper = "random"
            values = rng.choice(
                [0, 0, 0.2, 1, -0.3, 1e9, 1e-7, math.nan, math.inf], len(pot_ml) + rng.choice([1, 1, 2])
            )
            return SimpleNamespace(drain_ml=values[0], add_ml=values[1:])
        if temper.startswith("reckless"):
            self.temper, limits = temper.removeprefix("reckless "), self.full_limits
        if isinstance(limits, FreeLimits) and temper == "modest":
            top_ml = min(limits.max_pot_ml, limits.min_pot_ml + 2.5)
            return free_move(pot_ml, replace(limits, max_rounds=1, max_pot_ml=top_ml), rng, "fill")
        if isinstance(limits, FreeLimits):
            return free_move(pot_ml, limits, rng, temper.removeprefix("reckless "))
        moves = list_moves(pot_ml, limits)
        if temper.endswith("fill"):
            return moves[int(moves.pots_ml(pot_ml).sum(axis=1).argmax())]
        if temper.endswith("empty"):
            return moves[int(moves.pots_ml(pot_ml).sum(axis=1).argmin())]
        return moves[int(rng.integers(len(moves)))]

    choose_freely = choose

    def estimate(self, evidence):
        blend = evidence.blends[-1].composition
        if self.verdict == "fault" and self.rng.random() < 0.2:
            return Estimate(blend, "fault", contradiction=Contradiction("no_delivery", (0,)))
        if (
            self.verdict == "closest"
            and len(evidence.blends) > evidence.first_blend + 4
            and self.may_conclude
        ):
            return Estimate(blend, "closest")
        return Estimate(blend, reread_target=self.verdict == "reread")


@st.composite
def scenarios(draw, unattended=False):
    """An `unattended` rig has no balance, and room for the readings to take the place of level checks."""

    def one_of(*values):
        return draw(st.sampled_from(values))

    names = draw(st.permutations(CHEMICALS))[: one_of(2, 3, 4)]
    min_ml = one_of(0.5, 2.0, 3.0)
    max_ml = min_ml + one_of(6.0, 3.0, 1.5)
    start_ml = min_ml + (max_ml - min_ml) * one_of(0.4, 0.1, 0.9)
    document = {
        "seed": draw(st.integers(0, 10**6)),
        "liquids": {name: name for name in names},
        "pot": {
            "start_ml": {names[0]: start_ml * 0.75, names[1]: start_ml * 0.25},
            "min_ml": min_ml,
            "max_ml": max_ml,
            "vial_ml": max_ml + one_of(12, 2, 0.3),
            "mixed_by": one_of("pump", "hand"),
            "level_error_ml": one_of(0.2, 0.02),
            "drain_tip_ml": one_of(min_ml, min_ml, 0, min_ml / 2),
        },
        "moves": {
            "step_ml": one_of(0.3, 0.5),
            "max_add_ml": one_of(1.5, 0.5),
            "drain_ratios": one_of([0, 0.1, 0.2, 0.3, 0.4], [0], [0.5, 0.9]),
        },
        "target": {"blend": {names[0]: 0.5, names[1]: 0.5}},
        "search": {"max_cycles": 1000, "known_blends": one_of([], [{names[1]: 1}])},
        "pumps": {"syringe_ml": one_of(30, 7), "drain_syringe_ml": one_of(60, 9), "tube_ml": one_of(0.25, 0)},
        "twin": {
            "channels": 4,
            "rate_hz": 4,
            "pump_error_ul": one_of(3, 0, 20),
            "pump_bias": one_of(0.005, 0.03),
            "saturation": one_of(0.4, 1.0, 0.05),
            "operator_delay_s": one_of(60, 0, 30_000),
        },
    }
    if draw(st.booleans()) or (unattended and draw(st.booleans())):
        del document["moves"]
    if draw(st.booleans()):
        del document["target"]
        document["targets"] = [
            {"name": f"no. {n}", "blend": {names[0]: n / 30, names[1]: 1 - n / 30}}
            for n in range(one_of(12, 3))
        ]
        document["search"]["max_cycles"] = one_of(1000, 6)
    if draw(st.booleans()):
        document["selector"] = {"positions": 16}
    if unattended:
        document["pot"] |= {"vial_ml": max_ml + one_of(12, 18), "drain_tip_ml": min_ml}
        document["pumps"] |= {"syringe_ml": 60, "drain_syringe_ml": 140}
        document["twin"] |= {"operator_delay_s": 60, "channels": one_of(8, 4)}
        document["search"]["max_cycles"] = 1000
        if "moves" in document:
            document["moves"] |= {"max_add_ml": 1.5, "drain_ratios": [0, 0.2, 0.4]}
    elif one_of(True, False, True):
        document["balance"] = {}
    scenario = parse_scenario(document, "drawn")
    try:
        plan_for(scenario)
    except UserError:
        reject()
    return scenario


class Overnight(RuleBasedStateMachine):
    least_calls, most_calls, unattended = 1, 1000, False
    world = None

    @initialize(data=st.data(), exchanged=ONE_IN_FOUR, upsets=st.lists(EARLY_UPSETS, max_size=2))
    def build(self, data, exchanged, upsets):
        scenario = data.draw(scenarios(self.unattended))
        self.strategy = Moody(scenario.limits, scenario.seed)
        self.world = World(scenario=scenario, strategy=self.strategy)
        self.strategy.may_conclude = bool(scenario.targets)
        self.extras = [key for key in EXTRAS if getattr(scenario, key)]
        faults, liquids = self.world.twin.faults, self.world.plan.liquids
        if exchanged:
            # Only priming shows exchanged addresses. Exchanged after it, they make the syringes wrong facts.
            faults.add(Fault("swapped_addresses", liquids[-1], other=liquids[-2], duration_s=MENDED_S))
        for kind, stroke in upsets:
            faults.add(Fault(kind, stroke=stroke))

    @rule(shift=SHIFTS)
    def work(self, shift):
        shift = shift | {"temper": "modest", "verdict": "none"} if self.unattended else shift
        world, self.strategy.temper, self.strategy.verdict = self.world, shift["temper"], shift["verdict"]
        # Hypothesis favours small numbers, which would end most processes before their first cycle.
        calls = self.least_calls + (shift["length"] * 7919) % self.most_calls
        process = Process(shift["ending"], nth(calls), shift["after"])
        if ended := world.run(process):
            TALLY[ended.outcome] += 1
        if not (process.struck and shift["ending"] == "kill"):
            assert set(world.twin.truth().running) <= process.silent
        if shift["power_cut"]:
            world.cut_power()
        world.twin.clock.sleep(shift["stood_s"])
        if ended and "Exchange the syringes" in ended.reason:
            world.twin.clock.sleep(MENDED_S)

    @rule(kind=PUMP_UPSETS, wait_s=WAITS, shift=SHIFTS)
    def upset_a_pump(self, kind, wait_s, shift):
        self.work_through(shift, kind, wait_s)

    @rule(
        kind=st.sampled_from(["blocked_drain", "lost_flow", "bath"]), wait_s=WAITS, for_s=SPELLS, shift=SHIFTS
    )
    def upset_the_rig(self, kind, wait_s, for_s, shift):
        self.work_through(shift, kind, wait_s, duration_s=for_s)

    @rule(passes=st.sampled_from([0, 0.5, 0.8]), wait_s=WAITS, shift=SHIFTS)
    def clog_the_drain_for_hours(self, passes, wait_s, shift):
        kind, size = ("wrong_syringe", passes) if passes else ("blocked_drain", None)
        self.work_through(shift, kind, 3 * wait_s, device="drain", size=size, duration_s=20_000)

    @rule(
        kind=st.sampled_from(["frozen", "saturated", "nan"]),
        channel=st.sampled_from([1, 3, None]),
        wait_s=WAITS,
        for_s=SPELLS,
        shift=SHIFTS,
    )
    def upset_a_channel(self, kind, channel, wait_s, for_s, shift):
        self.work_through(shift, kind, wait_s, channel=channel, duration_s=for_s)

    @rule(pick=st.integers(0, 100), wait_s=WAITS, for_s=SPELLS, shift=SHIFTS)
    def pull_a_cable(self, pick, wait_s, for_s, shift):
        devices = [*DEVICES, *self.extras, *self.world.plan.liquids]
        self.work_through(shift, "cable", wait_s, device=devices[pick % len(devices)], duration_s=for_s)

    @rule(
        kind=st.sampled_from(["blocked_tube", "bubble", "wrong_syringe", "swapped_tubes"]),
        pick=st.integers(0, 100),
        wait_s=WAITS,
        for_s=SPELLS,
        shift=SHIFTS,
    )
    def mislead_a_counter(self, kind, pick, wait_s, for_s, shift):
        liquids = self.world.plan.liquids
        device, other = liquids[pick % len(liquids)], liquids[(pick + 1) % len(liquids)]
        # A syringe that is wider than stated is a wrong fact too, except on a drain that its tip stops.
        size = {"blocked_tube": [0, 0.5], "bubble": [0.3, 2], "wrong_syringe": [0.5, 0.95]}.get(
            kind, [None] * 2
        )[pick % 2]
        if kind == "wrong_syringe" and self.world.plan.guard.tip_protects and pick % 3 == 0:
            device, size = "drain", 2
        self.work_through(shift, kind, wait_s, device=device, other=other, size=size, duration_s=for_s)

    @precondition(lambda self: self.extras)
    @rule(pick=st.integers(0, 100), wait_s=WAITS, for_s=SPELLS, shift=SHIFTS)
    def upset_the_selector_or_the_balance(self, pick, wait_s, for_s, shift):
        kinds = [kind for kind, device in USUAL_DEVICES.items() if device in self.extras]
        kind = kinds[pick % len(kinds)]
        size = [0.5, -0.5, 0.05, -2][pick % 4] if kind == "knock" else None
        self.work_through(shift, kind, wait_s, duration_s=for_s, size=size)

    @rule(wait_s=WAITS, shift=SHIFTS)
    def step_the_gains(self, wait_s, shift):
        self.work_through(shift, "gain_step", wait_s)

    @rule(pick=st.integers(0, 100), shift=SHIFTS)
    def retract_a_reading(self, pick, shift):
        run = self.world.record
        if run.measured:
            reading = run.measured[pick % len(run.measured)].reading
            self.world.journal.append(ev.Retracted(run.events[-1].at_s, (reading,), "test"))
        self.work(shift)

    def work_through(self, shift, kind, wait_s, **details):
        twin = self.world.twin
        twin.faults.add(Fault(kind, at_s=twin.clock.now_s() + wait_s, **details))
        self.work(shift)

    @invariant()
    def the_rules_hold(self):
        self.world.check_rules()

    def teardown(self):
        if self.world:
            TALLY.update(type(event).__name__ for event in self.world.record.events)
            TALLY["rounds"] += sum(bool(event.then) for event in self.world.record.all(ev.Decided))
            weighings = [event.weighing for event in self.world.record.all(ev.Delivered) if event.weighing]
            TALLY["weighed"] += len(weighings)
            TALLY["soundings"] += sum(weighing.at_tip for weighing in weighings)
            TALLY["unweighed soundings"] += sum(e.air_ml > 0 for e in self.world.record.all(ev.Delivered))
            TALLY["wrong weights"] += sum(bool(weighing.problem) for weighing in weighings)
            TALLY.update(kind for _, kind in self.world.twin.truth().faults)
            TALLY["faults"] += len(self.world.twin.truth().faults)


class Unattended(Overnight):
    """Long shifts of lawful moves, since a resume brings a level check and so leaves the readings nothing to do."""

    least_calls, unattended = 1500, True


def explore(machine, **more):
    # Shrinking a failure of this size takes many minutes, and the unshrunk steps are short enough to read.
    quick = settings(suppress_health_check=list(HealthCheck), phases=[Phase.generate], **more)
    run_state_machine_as_test(machine, settings=quick)


def test_the_rules_hold_whatever_happens():
    # The rules would also hold on a rig that never moved, so it goes on until it has seen all of these.
    wanted = ("Spoilt", "Trouble", "Retracted", "Recheck", "rounds", "blocked_tube", "stopped", "fault")
    wanted += (
        "Turned",
        "Revised",
        "Selected",
        "Unweighed",
        "soundings",
        "wrong weights",
        "swapped_addresses",
    )
    TALLY.clear()
    for number in range(12):
        explore(seed(number)(type("Seeded", (Overnight,), {})), max_examples=20, stateful_step_count=12)
        if TALLY["Decided"] > 300 and all(TALLY[kind] for kind in wanted):
            return
    pytest.fail(f"Too little happened: {TALLY}")


def test_they_hold_where_the_readings_take_the_place_of_level_checks():
    wanted = ("DrainShown", "unweighed soundings", "blocked_drain", "fault")
    TALLY.clear()
    for number in range(12):
        explore(seed(number)(type("Seeded", (Unattended,), {})), max_examples=3, stateful_step_count=6)
        if all(TALLY[kind] for kind in wanted):
            return
    pytest.fail(f"Too little happened: {TALLY}")


@pytest.mark.skipif("AROMATWIN_SOAK_CYCLES" not in os.environ, reason="run by `make soak`")
@pytest.mark.parametrize("half", [1, 2])
def test_soak(half):
    class Long(Overnight):
        most_calls = 4000

    TALLY.clear()
    while TALLY["Decided"] < int(os.environ["AROMATWIN_SOAK_CYCLES"]) / 2:
        explore(Long, max_examples=50, stateful_step_count=12, derandomize=False, print_blob=True)
        explore(Unattended, max_examples=10, stateful_step_count=8, derandomize=False, print_blob=True)
    print(dict(TALLY))
