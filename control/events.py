"""Everything that a run journals. All other state is worked out from these.

Class and field names are the stored format: add a field with a default, or migrate.
A `liquid` of None is the drain. Tuples by liquid follow the plan's order.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from aromatwin.control.moves import Move
from aromatwin.devices.interfaces import Request, Task
from aromatwin.devices.weighing import Weight

Purpose = Literal["prime", "fill", "move", "sound"]
"""To sound is to drain past the tip, which leaves a known level. A balance also shows what the pot held above it."""
Subject = Literal["target", "known", "pot"]
Outcome = Literal["matched", "closest", "out_of_cycles", "stopped", "fault"]
UNFINISHED: tuple[Outcome, ...] = ("stopped", "fault")
"""The outcomes that a resume goes on from."""
Table = tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class Event:
    at_s: float


@dataclass(frozen=True)
class Opened(Event):
    """A process took the rig, at the start or to resume."""

    unix_s: float
    carrier_flowing: bool


@dataclass(frozen=True)
class Ready(Event):
    """The devices have their settings, and the stirrer turns."""


@dataclass(frozen=True)
class Carrier(Event):
    """The gas through the pot has been set. Off parks the rig."""

    on: bool


@dataclass(frozen=True)
class Selected(Event):
    """The selector has confirmed this position."""

    position: int


@dataclass(frozen=True)
class Asked(Event):
    request: Request


@dataclass(frozen=True)
class Answered(Event):
    request: Request
    answer_ml: float


@dataclass(frozen=True)
class Briefed(Event):
    """What the operator of a queue is told before leaving."""

    text: str


@dataclass(frozen=True)
class Decided(Event):
    """The intent: a move that the guard has passed."""

    cycle: int
    drain_ml: float
    add_ml: tuple[float, ...]
    then: tuple[tuple[float, tuple[float, ...]], ...] = ()
    """The drain and the doses of each further round."""

    @property
    def move(self) -> Move:
        return Move(self.drain_ml, self.add_ml, tuple(Move(*each) for each in self.then))


@dataclass(frozen=True)
class Armed(Event):
    """The pump's counter reads zero, and the start command is next."""

    liquid: str | None
    volume_ml: float
    purpose: Purpose


@dataclass(frozen=True)
class Weighing:
    """What the balance made of a stroke."""

    before: Weight
    after: Weight
    moved_g: float
    """In the stroke's own direction, less the drift."""
    nominal_g: float
    noise_g: float
    found_ml: float
    error_ml: float
    """The most by which `found_ml` differs from the count of a sound stroke."""
    at_tip: bool = False
    """A sounding has found the level."""
    problem: str = ""
    wrong_since_s: float | None = None
    """For a problem that stops the run: from when the pot was not as believed."""


@dataclass(frozen=True)
class Delivered(Event):
    liquid: str | None
    volume_ml: float
    purpose: Purpose
    complete: bool
    counted: bool
    """False if the pump had forgotten, and the operator read the syringe."""
    weighing: Weighing | None = None
    air_ml: float = 0.0
    """Of a sounding that was not weighed: the part that is believed to have been drawn past the tip."""

    @property
    def liquid_ml(self) -> float:
        """What is believed to have moved: the pump's count less any air, unless the balance contradicts it."""
        if self.weighing and (self.weighing.problem or self.weighing.at_tip):
            return self.weighing.found_ml
        return self.volume_ml - self.air_ml


@dataclass(frozen=True)
class Unweighed(Event):
    """The balance gave no weight, so a stroke is checked only as it would be without one."""

    reason: str


@dataclass(frozen=True)
class Amended(Event):
    """A correction of what a person reported. `as_amended` puts it in its place."""

    event: int
    """The position of the `Delivered` event that was wrong, from 0."""
    volume_ml: float
    reason: str
    blends_ml: tuple[tuple[int, tuple[float, ...]], ...] = ()
    """What the pot held at each later reading, by the reading's number, as worked out again."""
    pot_ml: tuple[float, ...] = ()


@dataclass(frozen=True)
class Recheck(Event):
    """The rig may no longer be as the journal says, so the pot's level is checked before anything moves."""

    reason: str
    set_up_again: bool = False
    """It is known not to be: the syringes are read and primed again, and a fresh pot is mixed."""


@dataclass(frozen=True)
class DrainShown(Event):
    """The readings show that the drain works, in place of a level check."""

    ceiling_ml: float
    """The most that the pot may now hold."""
    since_s: float
    """From when a failing drain could still have gone unseen."""


@dataclass(frozen=True)
class Abandoned(Event):
    """The rest of a move is no longer safe, and is left out."""

    reason: str


@dataclass(frozen=True)
class Trouble(Event):
    """A flow, the stirrer or the bath was out of range. The rig waits for it."""

    reason: str


@dataclass(frozen=True)
class Sniffing(Event):
    subject: Subject


@dataclass(frozen=True)
class Measured(Event):
    reading: int
    """Counts from 1, and finds the raw signal in the journal."""
    subject: Subject
    cycle: int
    features: Table
    composition: tuple[float, ...] | None
    """As believed at the time. None for the target."""
    volume_ml: float
    known_blend: int | None = None
    channels: tuple[str, ...] = ()
    """Their labels, with any unit."""
    under_gas_s: float = 0.0
    """How long a sample had been evaporating since it was fresh."""


@dataclass(frozen=True)
class Spoilt(Event):
    """A reading that nothing is learnt from. Its raw signal is kept if there is one."""

    reading: int
    reason: str
    channels: tuple[int, ...] = ()
    """The channels at fault, if nothing else was wrong."""


@dataclass(frozen=True)
class Imported(Event):
    """A reading from another day: a recorded target, its reference, or an earlier run's blend."""

    reading: int
    features: Table
    composition: tuple[float, ...] | None
    day: int
    read_at_s: float
    channels: tuple[str, ...] = ()
    under_gas_s: float = 0.0
    conditions: tuple[tuple[str, float], ...] = ()
    """From a table of features. A raw signal carries its own."""
    target: int = 0
    """For a target's reading, its place in the queue."""


@dataclass(frozen=True)
class Retracted(Event):
    readings: tuple[int, ...]
    reason: str


@dataclass(frozen=True)
class Restored(Event):
    """A retraction undone."""

    readings: tuple[int, ...]


@dataclass(frozen=True)
class Dropped(Event):
    """Channels that kept failing. They are left out of every reading."""

    channels: tuple[int, ...]


@dataclass(frozen=True)
class Estimated(Event):
    """`Blender.best` after a reading."""

    recipe: tuple[float, ...]
    outcome: Literal["matched", "closest", "searching", "fault"]
    intervals: Table | None
    misfit: float | None
    confusable: tuple[tuple[int, int], ...]
    channel_weights: tuple[float, ...] | None
    unique: bool | None = None
    """None in a journal of format 1."""
    rivals: Table = ()
    reread_target: bool = False
    cause: str = ""
    """For the outcome `fault`: how the readings contradict the doses or a known blend, and what to do."""
    suspects: tuple[int, ...] = ()
    """The readings that this cause would make wrong."""


@dataclass(frozen=True)
class Concluded(Event):
    """A target of a queue is done with."""

    target: int
    outcome: Outcome
    pot_ml: tuple[float, ...]
    recipe: tuple[float, ...]


@dataclass(frozen=True)
class Turned(Event):
    """All that follows is for this target of the queue. A run begins at the first."""

    target: int


@dataclass(frozen=True)
class Revised(Event):
    """A concluded target, judged again after a correction. Without a verdict it is open again."""

    target: int
    estimate: Estimated | None


@dataclass(frozen=True)
class ShutDown(Event):
    failures: tuple[str, ...]
    """The devices that did not confirm, and why."""


@dataclass(frozen=True)
class Ended(Event):
    outcome: Outcome
    reason: str
    pot_ml: tuple[float, ...]


@dataclass(frozen=True)
class TruePot(Event):
    """What a twin's pot really held. Written for reports, from outside; the controller ignores it."""

    pot_ml: tuple[float, ...]


def answers(event: Event, task: Task) -> bool:
    return isinstance(event, Answered) and event.request.task == task


def as_amended(events: Iterable[Event]) -> list[Event]:
    """The same events, with each amended volume and the blends that follow from it put right."""
    amended = list(events)
    for change in [event for event in amended if isinstance(event, Amended)]:
        blends_ml = dict(change.blends_ml)
        for place, event in enumerate(amended):
            if isinstance(event, Delivered) and place == change.event:
                amended[place] = replace(event, volume_ml=change.volume_ml)
            elif isinstance(event, Measured) and (pot_ml := blends_ml.get(event.reading)):
                shares = tuple(volume_ml / sum(pot_ml) for volume_ml in pot_ml)
                amended[place] = replace(event, composition=shares, volume_ml=sum(pot_ml))
            elif event is change:
                break
        ends = [n for n in range(change.event, place) if isinstance(amended[n], Ended)]
        if ends and change.pot_ml and isinstance(end := amended[ends[-1]], Ended):
            amended[ends[-1]] = replace(end, pot_ml=change.pot_ml)
    return amended


def retracted_in(events: Iterable[Event]) -> frozenset[int]:
    readings: frozenset[int] = frozenset()
    for event in events:
        if isinstance(event, Retracted):
            readings = readings.union(event.readings)
        elif isinstance(event, Restored):
            readings = readings.difference(event.readings)
    return readings


def dropped_in(events: Iterable[Event]) -> list[int]:
    return sorted({channel for event in events if isinstance(event, Dropped) for channel in event.channels})
