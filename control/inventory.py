"""The liquid in the syringes, in the pot and on its way, added up from the journal's events."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from aromatwin.control import events as ev
from aromatwin.control.guard import Level, Stroke
from aromatwin.control.moves import Move
from aromatwin.control.plan import Plan
from aromatwin.control.priming import Priming
from aromatwin.devices.interfaces import POT_POSITION, Request, Task

PRESENTING = (Task.PRESENT_TARGET, Task.PRESENT_BLEND, Task.PRESENT_POT)
TELLING_DRAIN = 5.0
"""A drain of this many times the error of its weighing would show a blockage."""
_UNKNOWN_VIAL = Request(Task.ADJUST, "")


@dataclass(frozen=True)
class WrongLevel:
    """A level that was read twice, and does not fit the journal."""

    seen_ml: float
    bound_ml: float
    """The nearest level that the journal allows."""
    resumed: bool


class Inventory:
    """`apply` takes the events in order. The attributes then say how the rig stands, and what it needs next."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._guard = guard = plan.guard
        self._cycle_s = plan.timing.usual_cycle_s
        self._at_s = 0.0
        self.level = Level()
        self.carrier_on = False
        self.presented: Request | None = None
        """What the operator last put under the carrier gas; None for the pot."""
        self.pot_sealed = False
        self._sample_under_gas_s = 0.0
        self.position = POT_POSITION
        self.vials_under_gas_s: dict[int, float] = {}
        """By position, for the vials that have been put on the selector."""
        self._read_at: dict[int, int] = {}
        """The position of each reading."""
        self.tubes: Literal["pot", "waste", "unknown"] = "pot"
        self.tip_ml = 0.0
        """Where the operator has confirmed the drain's tip to be."""
        self.travel_ml: dict[str | None, float] = {}
        """What each plunger has left. A syringe is missing until the operator has said."""
        self.moved_ml = dict.fromkeys(guard.syringes, 0.0)
        self.armed: ev.Armed | None = None
        """A stroke that may have started, and whose volume is not yet in the journal."""
        self.priming = Priming(guard)
        self.due: dict[ev.Purpose, list[Stroke]] = {
            "fill": [] if plan.mixed_by_hand else guard.strokes(Move(0.0, plan.start_ml)),
            "move": [],
            "sound": [],
        }
        self.sounded = False
        """Whether draining to the tip has been tried since the last move."""
        self.drain_unweighed = False
        """Whether a drain has gone unweighed since the level was last known."""
        self._rests_on_readings = False
        """Whether readings have lowered the ceiling since then."""
        self._in_doubt_ml = 0.0
        """How far the last sounding lowers the ceiling, once a weighed stroke has shown that the drain runs freely."""
        self.pot_known = not plan.mixed_by_hand
        self.level_disputed: WrongLevel | ev.Weighing | None = None
        """The level check or the weighing that contradicted the journal, until the run has ended on it."""
        self.just_looked = False
        """The level was checked, and nothing has happened since that another check would reveal."""
        self.fresh_pot = False
        """Likewise for mixing a fresh pot."""
        self.must_look = False
        """The level must be checked before anything moves."""
        self.level_queried = False
        """One look did not fit the journal, and a second is due."""
        self._resumed = False
        self._forget_syringes()

    @property
    def evaporating(self) -> bool:
        return self.carrier_on and not self.pot_sealed

    def level_at(self, at_s: float) -> Level:
        return (
            self._guard.after_evaporation(self.level, at_s - self._at_s) if self.evaporating else self.level
        )

    def sample_under_gas_s(self, at_s: float) -> float:
        """For how long the vial that stands in for the pot has been evaporating."""
        return self._sample_under_gas_s + (at_s - self._at_s) * self.carrier_on if self.pot_sealed else 0.0

    def apply(self, event: ev.Event) -> None:
        # A process can die between starting the gas and journalling it.
        self.carrier_on |= isinstance(event, ev.Opened) and event.carrier_flowing
        stood_s = event.at_s - self._at_s
        self._sample_under_gas_s = self.sample_under_gas_s(event.at_s)
        if self.position in self.vials_under_gas_s:
            self.vials_under_gas_s[self.position] = self._sample_under_gas_s
        self.level, self._at_s = self.level_at(event.at_s), event.at_s
        if isinstance(event, ev.Trouble | ev.Spoilt) or (isinstance(event, ev.Opened) and stood_s > 0):
            # The bounds have parted during the delay, so another look or a fresh pot would help again.
            self.just_looked = self.fresh_pot = False
        match event:
            case ev.Opened() if self.presented and self.carrier_on and stood_s > self._cycle_s:
                # A sample that stood under the gas is no longer what was asked for.
                self.presented = _UNKNOWN_VIAL
            case ev.Opened() if self.carrier_on and stood_s > self._cycle_s:
                self.vials_under_gas_s.pop(self.position, None)
            case ev.Selected():
                self.position, self.pot_sealed = event.position, event.position != POT_POSITION
                self._sample_under_gas_s = self.vials_under_gas_s.get(event.position, 0.0)
            case ev.Measured():
                self._read_at[event.reading] = self.position
            case ev.Retracted():
                self.must_look |= self._rests_on_readings
                # The vial may be why.
                for reading in event.readings:
                    self.vials_under_gas_s.pop(self._read_at.get(reading, POT_POSITION), None)
            case ev.Unweighed() if not any(self.due.values()):
                self.sounded = True
            case ev.Carrier():
                self.carrier_on = event.on
            case ev.Trouble() if self.evaporating:
                # A hot bath or a runaway flow may have been driving off more than the bound since the last check.
                self.level = self._guard.after_evaporation(self.level, self._cycle_s)
            case ev.Decided():
                self.due["move"] = self._guard.strokes(event.move)
                self.just_looked = self.fresh_pot = self.sounded = False
            case ev.DrainShown():
                self.level = replace(self.level, ceiling_ml=event.ceiling_ml)
                self._rests_on_readings, self._in_doubt_ml = True, 0.0
            case ev.Abandoned():
                self.due["move"] = []
            case ev.Recheck(set_up_again=True):
                self._set_up_again()
            case ev.Recheck():
                self.must_look = self._resumed = True
            case ev.Armed():
                self.armed = event
            case ev.Delivered():
                self._book(event)
            case ev.Asked():
                self._suspend(event.request)
            case ev.Answered():
                self._accept(event.request, event.answer_ml)
            case ev.Ended():
                self.level_disputed = None
                # After a fault someone handles the rig, and after a result they bottle the pot.
                self.must_look |= event.outcome == "fault"
                if event.outcome not in ev.UNFINISHED:
                    self.pot_known, self.vials_under_gas_s = False, {}
        self.priming.apply(event)
        if self.priming.wrong_syringe:
            self._forget_syringes()

    def _book(self, stroke: ev.Delivered) -> None:
        assert self.armed is not None
        liquid = stroke.liquid
        # A reading off the syringe's scale is good enough for the recipe, but not for the guard.
        least_ml = stroke.volume_ml if stroke.counted else 0.0
        most_ml = stroke.volume_ml if stroke.counted else max(stroke.volume_ml, self.armed.volume_ml)
        self.armed = None
        self.moved_ml[liquid] += stroke.volume_ml
        self.travel_ml[liquid] -= most_ml
        if stroke.purpose == "prime":
            return
        if stroke.weighing:
            self.level = self._guard.after_weighing(self.level, liquid, stroke.volume_ml, stroke.weighing)
        else:
            self.level = self._guard.after_stroke(self.level, liquid, least_ml, most_ml)
            self.drain_unweighed |= liquid is None
        if stroke.air_ml:
            self.level = self._guard.after_sounding(self.level)
        self.just_looked, due = False, self.due[stroke.purpose]
        # Filling the first pot makes up a shortfall. A move never does: each of its strokes is started once.
        if stroke.complete or stroke.purpose == "move":
            del due[:1]
        elif due:
            due[0] = Stroke(liquid, due[0].volume_ml - stroke.volume_ml)
        self.sounded |= stroke.purpose == "sound"
        if stroke.weighing:
            self._heed(stroke.weighing, drained_ml=stroke.volume_ml * (liquid is None))

    def _heed(self, weighing: ev.Weighing, drained_ml: float) -> None:
        if weighing.wrong_since_s is not None:
            self.level_disputed = weighing
            self._set_up_again()
        elif weighing.problem:
            # The rest of the move was planned on this stroke.
            self.due["move"] = []
        elif weighing.at_tip:
            # A drain that is partly blocked falls short just as one that draws air does.
            at_tip = self._guard.after_look(self._guard.tip_ml)
            ceiling_ml = max(self.level.ceiling_ml, at_tip.ceiling_ml)
            self._know_level(replace(at_tip, ceiling_ml=ceiling_ml))
            self._in_doubt_ml, self.just_looked = ceiling_ml - at_tip.ceiling_ml, True
        elif drained_ml > TELLING_DRAIN * weighing.error_ml:
            ceiling_ml = max(self.level.ceiling_ml - self._in_doubt_ml, self.level.high_ml)
            self.level, self._in_doubt_ml = replace(self.level, ceiling_ml=ceiling_ml), 0.0

    def _know_level(self, level: Level) -> None:
        self.level, self._in_doubt_ml = level, 0.0
        self.drain_unweighed = self._rests_on_readings = False

    def _set_up_again(self) -> None:
        self.pot_known = False
        self.priming.start_again()
        self._forget_syringes()

    def _forget_syringes(self) -> None:
        syringes = self._guard.syringes
        self.travel_ml = {liquid: math.inf for liquid, syringe in syringes.items() if syringe.by_hand}

    def _suspend(self, request: Request) -> None:
        """A request that is never answered may still have been carried out."""
        match request.task:
            case Task.MIX_POT:
                self.pot_known = False
            case Task.TUBES_TO_WASTE | Task.TUBES_TO_POT:
                self.tubes = "unknown"
            case task if task in PRESENTING:
                self.presented = _UNKNOWN_VIAL
            case Task.REFILL:
                self.travel_ml.pop(request.liquid, None)

    def _accept(self, request: Request, answer_ml: float) -> None:
        match request.task:
            case Task.LOAD_SYRINGE | Task.REFILL:
                room_ml = self._guard.syringes[request.liquid].capacity_ml - answer_ml
                self.travel_ml[request.liquid] = room_ml if request.liquid is None else answer_ml
            case Task.TUBES_TO_WASTE:
                self.tubes = "waste"
            case Task.TUBES_TO_POT:
                self.tubes, self.tip_ml = "pot", request.volume_ml
            case Task.PRESENT_TARGET | Task.PRESENT_BLEND:
                self.presented, self.pot_sealed, self._sample_under_gas_s = request, True, 0.0
            case Task.LOAD_VIAL:
                self.vials_under_gas_s[request.position] = 0.0
                if request.position == self.position:
                    self._sample_under_gas_s = 0.0
            case Task.PRESENT_POT:
                self.presented, self.pot_sealed = None, False
            case Task.MIX_POT:
                self._know_level(self._guard.after_mixing(request.amounts_ml))
                self.pot_known = self.just_looked = self.fresh_pot = True
                self.must_look = self.level_queried = False
                self.due["fill"], self.due["move"] = [], []
            case Task.CHECK_LEVEL:
                self._look(answer_ml)

    def _look(self, seen_ml: float) -> None:
        seen, level = self._guard.after_look(seen_ml), self.level
        fits = seen.low_ml <= level.high_ml and level.low_ml <= seen.high_ml
        self.level_queried = self.must_look = not fits and not self.level_queried
        if self.level_queried:
            return
        if not fits:
            bound_ml = min(max(seen_ml, level.low_ml), level.high_ml)
            self.level_disputed = WrongLevel(seen_ml, bound_ml, self._resumed)
            self._set_up_again()
        self.just_looked, self._resumed = True, False
        self._know_level(seen)
