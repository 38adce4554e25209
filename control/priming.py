"""Priming fills the dosing tubes, and shows the operator which syringe each pump drives.

Without a known blend, no reading can reveal that two pumps have each other's address. So a pump counts as primed
only after a whole stroke that the operator has seen in the right syringe.
"""

from aromatwin.control import events as ev
from aromatwin.control import requests
from aromatwin.control.guard import Guard, Stroke
from aromatwin.devices.interfaces import Request, Task

PRIME_TUBES = 1.5
"""Priming pushes this many tube volumes, so that no air is left."""
VISIBLE_SHARE = 0.005
"""However short its tube, a syringe moves by this share of its length, so that it can be seen to move."""


class Priming:
    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self.due: list[Stroke] = []
        self.wrong_syringe: str | None = None
        """What the operator saw amiss, until the run has ended on it."""
        self._stroke: ev.Delivered | None = None
        self._answer: tuple[Request, float] | None = None
        """A stroke and the syringe named for it come in either order. Each waits here for the other."""
        self._missed = False
        self.start_again()

    @property
    def unnamed(self) -> str | None:
        """The liquid whose pump has moved, while the operator has yet to say which syringe that was."""
        return self._stroke.liquid if self._stroke else None

    def start_again(self) -> None:
        self.due = [
            Stroke(liquid, max(PRIME_TUBES * syringe.tube_ml, VISIBLE_SHARE * syringe.capacity_ml))
            for liquid, syringe in self._guard.syringes.items()
            if liquid is not None and not syringe.by_hand
        ]
        self._stroke, self._answer, self._missed = None, None, False

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.Delivered(purpose="prime") if event.volume_ml or not event.counted:
                self._stroke = event
            case ev.Delivered(purpose="prime", complete=True):
                # Too little for this pump to be commanded.
                del self.due[:1]
            case ev.Answered(request=Request(task=Task.NAME_SYRINGE)):
                self._answer = event.request, event.answer_ml
            case ev.Answered(request=Request(task=Task.TUBES_TO_POT)):
                # In a journal of format 1, no syringe was named.
                self.due, self._stroke = [], None
            case ev.Armed():
                self._stroke = self._answer = None
            case ev.Ended():
                self.wrong_syringe = None
        if self._stroke and self._answer:
            self._judge(self._stroke.complete, *self._answer)

    def _judge(self, whole: bool, request: Request, answer: float) -> None:
        self._stroke = self._answer = None
        unseen = answer == len(request.choices) - 1
        if answer == request.usual_ml:
            if whole:
                self.due, self._missed = self.due[1:], False
        elif unseen and not (whole and self._missed):
            # They may have looked away, so the stroke is shown once more.
            self._missed |= whole
        else:
            self.wrong_syringe = requests.wrong_syringe(request, answer)
            self.start_again()
