"""A New Era NE-1000 syringe pump, in Basic and Safe mode."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from aromatwin.devices.codecs.framing import MAX_MESSAGE_BYTES
from aromatwin.devices.codecs.new_era import (
    ETX,
    ML_PER_MIN_PER_UNIT,
    ML_PER_UNIT,
    STX,
    format_number,
    safe_frame,
)
from aromatwin.twin.emulators.device import Refusal
from aromatwin.twin.emulators.plunger import Plunger, Rest, bore_area_cm2
from aromatwin.twin.emulators.settings import NewEraQuirks

PHASES = 41
SLOWEST_CM_PER_MIN = 0.004205 / 60
FASTEST_CM_PER_MIN = 5.1005
NOT_WHILE_RUNNING = frozenset(("DIA", "VOL", "CLD", "PHN", "FUN"))
DISPUTED_WHILE_RUNNING = frozenset(("RUN", "PUR", "SAF", "PF", "TRG"))


@dataclass
class _Phase:
    function: str = "STP"
    rate: float = 0.0
    rate_unit: str = "MM"
    volume: float = 0.0
    """A bare number: what it means changes with the volume unit."""
    direction: str = "INF"


class EmulatedNewEra:
    def __init__(self, plunger: Plunger, address: int, quirks: NewEraQuirks) -> None:
        self._plunger = plunger
        self._address = address
        self._quirks = quirks
        self._bore_mm = 26.59
        self._unit_override: str | None = None
        self._phases = [_Phase("RAT"), *(_Phase() for _ in range(PHASES - 1))]
        if quirks.stored_program:
            self._phases[1] = _Phase("RAT", rate=1.0, volume=1.0)
        self._selected = self._at = 0
        self._rate_before_run: tuple[_Phase, float] | None = None
        self._state = "S"
        self._alarm = "R"
        self._unasked = b""
        self._timeout_s = 0
        self._fed_at_s: float | None = None
        self._restarts = quirks.restarts_after_outage
        self._trigger = "FT"
        self._commands: dict[str, Callable[[str], str | None]] = {
            "VER": lambda _: "NE1000V3.928",
            "DIA": self._dia,
            "RAT": self._rat,
            "VOL": self._vol,
            "DIR": self._dir,
            "RUN": self._run,
            "STP": self._stp,
            "PUR": self._pur,
            "DIS": self._dis,
            "CLD": self._cld,
            "PHN": self._phn,
            "FUN": self._fun,
            "SAF": self._saf,
            "TRG": self._trg,
            "PF": self._pf,
        }

    def split(self, data: bytes) -> tuple[list[bytes], bytes]:
        requests: list[bytes] = []
        while mark := re.search(rb"[\x02\r]", data):
            at = mark.start()
            if mark[0] != STX:
                start, end = 0, at + 1
            elif at + 1 < len(data) and at + data[at + 1] < len(data):
                # By its length, since the length and the checksum can hold any byte.
                start, end = at, at + max(data[at + 1], 1) + 1
            else:
                return requests, data[at:]
            requests.append(data[start:end])
            data = data[end:]
        return requests, data[-MAX_MESSAGE_BYTES:]

    def command_in(self, request: bytes) -> str | None:
        if self._timeout_s and not request.startswith(STX):
            return None
        payload = request[2:-3] if request.startswith(STX) else request
        text = re.sub(rb"[\x00-\x20\x7f]", b"", payload).upper().decode("latin-1")
        if text.startswith("*"):
            return text[1:]
        for part in text.removesuffix("*").split("*"):
            digits = re.match(r"[0-9]?" if "*" in text else r"[0-9]{0,2}", part)
            if digits and int(digits[0] or 0) == self._address:
                return part[digits.end() :]
        return None

    def answer(self, request: bytes, real_s: float) -> bytes:
        command, framed = self.command_in(request), request.startswith(STX)
        if framed and request != safe_frame(request[2:-3]):
            return b"" if command is None else self._frame(f"{self._state}?COM")
        if command is not None or (framed and self._quirks.any_address_feeds_watchdog):
            self._fed_at_s = real_s
        if command is None:
            return b""
        if alarm := self._alarm:
            # Reporting an alarm clears it, and the command is dropped.
            self._alarm = ""
            if command.startswith("SAF") and not self._quirks.alarm_blocks_saf:
                with suppress(Refusal):
                    self._execute(command)
            return self._frame(f"A?{alarm}")
        try:
            data = self._execute(command) or ""
        except Refusal as refusal:
            data = f"?{refusal}"
        return b"" if self._plunger.swallows_reply() else self._frame(self._state + data)

    def tick(self, real_s: float) -> bytes:
        match self._plunger.follow():
            case Rest.DONE:
                self._begin_phase(self._at + 1)
            case Rest.STALLED:
                self._end("P" if self._quirks.stall_pauses else "S")
                self._sound("S")
            case Rest.REBOOTED:
                self.reboot()
        if self._timeout_s and self._fed_at_s is not None and real_s - self._fed_at_s > self._timeout_s:
            self._fed_at_s = None
            self._end("S")
            self._sound("T")
        unasked, self._unasked = self._unasked, b""
        return unasked

    def reboot(self) -> None:
        was_running = self._running
        self._end("S")
        self._plunger.forget()
        if self._rate_before_run:
            phase, rate = self._rate_before_run
            phase.rate = rate
        self._fed_at_s, self._rate_before_run, self._selected = None, None, 0
        if was_running and self._restarts:
            self._begin_phase(0)
        self._sound("R")

    @property
    def _running(self) -> bool:
        return self._state in "IWX"

    @property
    def _phase(self) -> _Phase:
        return self._phases[self._at if self._running else self._selected]

    @property
    def _unit(self) -> str:
        return self._unit_override or ("UL" if self._bore_mm <= 14 else "ML")

    def _frame(self, text: str) -> bytes:
        payload = f"{self._address:02}{text}".encode("ascii")
        return safe_frame(payload) if self._timeout_s else STX + payload + ETX

    def _sound(self, alarm: str) -> None:
        self._alarm = alarm
        if self._timeout_s:
            self._unasked += self._frame(f"A?{alarm}")

    def _execute(self, command: str) -> str | None:
        if not command:
            return None
        if not (name := next((name for name in self._commands if command.startswith(name)), None)):
            raise Refusal("")
        argument = command.removeprefix(name)
        changes = bool(argument) or name in ("RUN", "PUR")
        disputed = self._quirks.busy_refuses_all and name in DISPUTED_WHILE_RUNNING
        if self._running and changes and (name in NOT_WHILE_RUNNING or disputed):
            raise Refusal("NA")
        data = self._commands[name](argument)
        if self._state == "P" and argument and self._quirks.setting_ends_pause:
            self._state = "S"
        return data

    def _begin_phase(self, number: int) -> None:
        if number == PHASES or self._phases[number].function == "STP":
            self._end("S")
            return
        self._at, phase = number, self._phases[number]
        self._move(phase.volume * ML_PER_UNIT[self._unit] or math.inf)

    def _move(self, volume_ml: float, purge: bool = False) -> None:
        phase, top_ml_per_min = self._phases[self._at], bore_area_cm2(self._bore_mm) * FASTEST_CM_PER_MIN
        rate_ml_per_min = top_ml_per_min if purge else phase.rate * ML_PER_MIN_PER_UNIT[phase.rate_unit]
        if not self._reachable(rate_ml_per_min):
            self._end("S")
            self._sound("O")
            return
        withdraw = self._plunger.withdrawing if phase.direction == "STK" else phase.direction == "WDR"
        if self._plunger.run(withdraw, volume_ml, rate_ml_per_min, self._bore_mm):
            self._state = "X" if purge else "W" if withdraw else "I"
        else:
            self._end("S")

    def _end(self, state: str) -> None:
        self._plunger.halt()
        self._state = state

    def _reachable(self, rate_ml_per_min: float) -> bool:
        speed_cm_per_min = rate_ml_per_min / bore_area_cm2(self._bore_mm)
        return SLOWEST_CM_PER_MIN <= speed_cm_per_min <= FASTEST_CM_PER_MIN * (1 + 1e-9)

    def _show(self, value: float) -> str:
        text = format_number(min(value, 9999))
        return text if self._quirks.trailing_point else text.removesuffix(".")

    def _dia(self, argument: str) -> str | None:
        if not argument:
            return self._show(self._bore_mm)
        self._bore_mm = _number(argument, 0.1, 50)
        self._plunger.clear()
        if self._quirks.unit_override == "dropped_by_bore":
            self._unit_override = None
        return None

    def _rat(self, argument: str) -> str | None:
        phase = self._phase
        if not argument:
            return self._show(phase.rate) + phase.rate_unit
        unit = argument[-2:] if argument[-2:] in ML_PER_MIN_PER_UNIT else phase.rate_unit
        rate = _number(argument.removesuffix(unit))
        if self._running and unit != phase.rate_unit:
            raise Refusal("NA")
        if not self._reachable(rate * ML_PER_MIN_PER_UNIT[unit]):
            raise Refusal("OOR")
        self._rate_before_run = (self._rate_before_run or (phase, phase.rate)) if self._running else None
        phase.rate, phase.rate_unit = rate, unit
        if self._state in "IW":
            self._move(self._plunger.left_ml)
        return None

    def _vol(self, argument: str) -> str | None:
        if not argument:
            return self._show(self._phase.volume) + self._unit
        if argument in ML_PER_UNIT and self._quirks.unit_override != "absent":
            self._unit_override = argument
        else:
            self._phase.volume = _number(argument)
        return None

    def _dir(self, argument: str) -> str | None:
        phase = self._phase
        if not argument:
            return phase.direction
        if self._running and phase.volume:
            raise Refusal("NA")
        reverse = "WDR" if phase.direction == "INF" else "INF"
        phase.direction = reverse if argument == "REV" else _choice(argument, "INF", "WDR", "STK")
        if self._running:
            self._move(math.inf, purge=self._state == "X")
        return None

    def _run(self, argument: str) -> None:
        if self._state == "P":
            self._move(self._plunger.left_ml)
        elif self._state == "S":
            self._begin_phase(int(_number(argument or "1", 1, PHASES)) - 1)
        if self._plunger.refused:
            raise Refusal("NA")

    def _stp(self, _: str) -> None:
        if self._state == "S" and self._quirks.idle_stop_refused:
            raise Refusal("NA")
        self._end("P" if self._state in "IW" else "S")

    def _pur(self, _: str) -> None:
        self._at = self._selected
        self._move(math.inf, purge=True)

    def _dis(self, _: str) -> str:
        totals = (self._plunger.total_ml[withdraw] / ML_PER_UNIT[self._unit] for withdraw in (False, True))
        return "I{}W{}".format(*(self._show(round(total, 3) % 10_000) for total in totals)) + self._unit

    def _cld(self, argument: str) -> None:
        self._plunger.clear(withdrawn=_choice(argument, "INF", "WDR") == "WDR")

    def _phn(self, argument: str) -> str | None:
        if not argument:
            return f"{(self._at if self._running else self._selected) + 1:02}"
        self._selected = int(_number(argument, 1, PHASES)) - 1
        return None

    def _fun(self, argument: str) -> str | None:
        if not argument:
            return self._phase.function
        self._phase.function = _choice(argument, "RAT", "STP")
        return None

    def _saf(self, argument: str) -> str | None:
        if not argument:
            return str(self._timeout_s)
        self._timeout_s = int(_number(argument, 0, 255))
        return None

    def _pf(self, argument: str) -> str | None:
        if not argument:
            return str(int(self._restarts))
        self._restarts = _choice(argument, "0", "1") == "1"
        return None

    def _trg(self, argument: str) -> str | None:
        if not argument:
            return self._trigger
        self._trigger = _choice(argument, "FT", "OF")
        return None


def _number(text: str, lowest: float = 0, highest: float = 9999) -> float:
    if not re.fullmatch(r"[0-9]+\.?[0-9]*|\.[0-9]+", text):
        raise Refusal("")
    whole, _, decimals = text.partition(".")
    if len(whole + decimals) > 4 or len(decimals) > 3 or not lowest <= float(text) <= highest:
        raise Refusal("OOR")
    return float(text)


def _choice(text: str, *allowed: str) -> str:
    if text not in allowed:
        raise Refusal("")
    return text
