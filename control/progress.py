"""Which readings there are, which are owed, and when the next may be taken."""

import math
from collections import Counter

from aromatwin.control import events as ev
from aromatwin.control.inventory import PRESENTING
from aromatwin.control.plan import Plan
from aromatwin.control.queue import Queue
from aromatwin.devices.interfaces import POT_POSITION, Request, Task

KNOWN_AGAIN_S = 3600.0
"""With a selector, one known blend is read again this often, to show the sensor's drift."""
FLUSHING = 1.5
"""A selector's outlet holds the last vessel's vapour, so a vial's gas settles this many times as long at first."""


class Progress:
    def __init__(self, plan: Plan, retracted: frozenset[int]) -> None:
        self._timing = plan.timing
        self._selector = plan.selector
        self._retracted = retracted
        self.queue = Queue()
        self.cycle = 0
        self.readings = 0
        self.shape: tuple[int, int] | None = None
        """Channels and features, which every reading must share."""
        self.channels: tuple[str, ...] = ()
        self.only_imported = False
        """True while all readings are from another day."""
        self.target_readings: Counter[int] = Counter()
        self.known_read: dict[int | None, float] = {}
        """When each known blend was last read. One that is due again is missing."""
        self.pot_read = False
        self.unverified: dict[int, float] = {}
        """The readings of the pot since its level was last found right, with their times."""
        self.spoilt: list[ev.Spoilt] = []
        """Since the last good reading, in this process."""
        self.estimate: ev.Estimated | None = None
        self.fault_reported = False
        """Whether the run has ended on the estimate's fault, so that a resume takes it as mended."""
        self.settle_s = plan.timing.settle_s
        """How long the gas must flow before the next reading."""
        self.sniffing = self._stirring = self._target_reread = False
        self.purged_at_s = self.mixed_at_s = -math.inf
        self._at_s = self._sniffed_at_s = self._gas_settled_at_s = self._pot_settled_at_s = -math.inf

    @property
    def wants_target(self) -> bool:
        """Whether the strategy asks for the target again. It gets one reading of it in a cycle."""
        return (
            bool(self.pot_read and self.estimate and self.estimate.reread_target) and not self._target_reread
        )

    def ready_at_s(self, subject: ev.Subject) -> float:
        """A sample need not wait for the pot, which mixes meanwhile."""
        paced_s = self._sniffed_at_s + (self._timing.cycle_s or 0.0)
        pot_s = self._pot_settled_at_s if subject == "pot" else -math.inf
        return max(paced_s, self.purged_at_s, self._gas_settled_at_s, pot_s)

    def verify_until(self, until_s: float) -> None:
        self.unverified = {reading: at_s for reading, at_s in self.unverified.items() if at_s > until_s}

    def apply(self, event: ev.Event) -> None:
        timing = self._timing
        self.queue.apply(event)
        self._stirring &= not isinstance(event, ev.Opened)
        if not self._stirring:
            # The stirrer may have stood still with the run, so that time does not count as mixing.
            self.mixed_at_s, self._gas_settled_at_s, self._pot_settled_at_s = (
                due_s + (event.at_s - self._at_s) if due_s > self._at_s else due_s
                for due_s in (self.mixed_at_s, self._gas_settled_at_s, self._pot_settled_at_s)
            )
        self._stirring |= isinstance(event, ev.Ready)
        match event:
            case ev.Decided():
                self.cycle, self.pot_read, self._target_reread = event.cycle, False, False
            case ev.Turned():
                self.estimate, self._target_reread = None, False
            case ev.Selected():
                self.settle_s = timing.settle_s * (1 if event.position == POT_POSITION else FLUSHING)
                self._settle_gas(event.at_s)
            case ev.Carrier(on=True):
                self._settle_gas(event.at_s)
            case ev.Answered() if event.request.task in (*PRESENTING, Task.LOAD_VIAL):
                self._settle_gas(event.at_s)
            case ev.Trouble():
                self._stir(event.at_s)
                self._settle_gas(self.mixed_at_s)
            case ev.Delivered(liquid=None):
                self._pot_settled_at_s = event.at_s + timing.mix_s + timing.settle_s
                self.pot_read &= event.purpose == "sound"
            case ev.Delivered() | ev.Answered(request=Request(task=Task.MIX_POT)):
                self._stir(event.at_s)
                self.pot_read = False
            case ev.Ended():
                self.fault_reported = self.estimate is not None and self.estimate.outcome == "fault"
            case ev.Opened():
                self.spoilt = []
                if self.sniffing:
                    self._end_sniff(event.at_s)
            case ev.Sniffing():
                self.sniffing, self._sniffed_at_s = True, event.at_s
            case ev.Spoilt():
                self._end_sniff(event.at_s)
                self.readings = event.reading
                self.spoilt.append(event)
            case ev.Measured():
                self._end_sniff(event.at_s)
                self._note_layout(event)
                self.spoilt, self.settle_s = [], timing.settle_s
                if event.reading not in self._retracted:
                    self._count(event)
            case ev.Imported():
                self._note_layout(event)
            case ev.Estimated():
                self.estimate, self.fault_reported = event, False
            case ev.Retracted() | ev.Restored() | ev.Amended():
                self.estimate = None
            case ev.Dropped():
                self.estimate, self.spoilt = None, []
        self._at_s = event.at_s

    def _note_layout(self, reading: ev.Imported | ev.Measured) -> None:
        self.readings, self.channels = reading.reading, reading.channels
        self.only_imported = isinstance(reading, ev.Imported)
        self.shape = len(reading.features), len(reading.features[0])

    def _count(self, reading: ev.Measured) -> None:
        self.estimate = None
        if reading.subject == "target":
            self.target_readings[self.queue.current] += 1
            self._target_reread = self.pot_read
        elif reading.subject == "known":
            self.known_read[reading.known_blend] = reading.at_s
        else:
            self.pot_read = True
            self.unverified[reading.reading] = reading.at_s
            known = self.known_read
            if self._selector and known and reading.at_s - max(known.values()) > KNOWN_AGAIN_S:
                del known[min(known, key=known.__getitem__)]

    def _end_sniff(self, at_s: float) -> None:
        self.sniffing, self.purged_at_s = False, at_s + self._timing.long_purge_s

    def _settle_gas(self, from_s: float) -> None:
        self._gas_settled_at_s = max(self._gas_settled_at_s, from_s + self.settle_s)

    def _stir(self, from_s: float) -> None:
        self.mixed_at_s = from_s + self._timing.mix_s
        self._pot_settled_at_s = self.mixed_at_s + self._timing.settle_s
