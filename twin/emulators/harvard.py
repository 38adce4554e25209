"""A KD Scientific Legato or Harvard Pump 11 Elite."""

import math
import re
from collections.abc import Callable
from functools import partial
from statistics import fmean

from aromatwin.devices.codecs.framing import split_at
from aromatwin.devices.codecs.harvard import MIN_PER_UNIT, ML_PER_UNIT, XON
from aromatwin.twin.emulators.device import Refusal
from aromatwin.twin.emulators.plunger import Plunger, Rest, bore_area_cm2
from aromatwin.twin.emulators.settings import HarvardQuirks

# The plunger speeds that give a real Legato's answer to `irate lim` for a 14.427 mm bore.
SLOWEST_CM_PER_MIN = 25.0404e-6 / bore_area_cm2(14.427)
FASTEST_CM_PER_MIN = 26.0035 / bore_area_cm2(14.427)
TICKS_PER_S = {"s": 1, "ms": 1000, "ticks": 60_000_000}
MODES = {"i": "Infuse Only", "w": "Withdraw Only", "iw": "Infuse/Withdraw", "wi": "Withdraw/Infuse"}

Handler = Callable[[list[str]], str | None]


def _bad_command(reason: str) -> Refusal:
    return Refusal(f"Command error:\n   {reason}")


def _bad_argument(argument: str, reason: str = "Invalid argument") -> Refusal:
    return Refusal(f"Argument error: {argument}\n   {reason}")


class EmulatedHarvard:
    """A pump that is `alone` on its port also takes requests with no address, whatever its own."""

    def __init__(self, plunger: Plunger, address: int, quirks: HarvardQuirks, *, alone: bool = True) -> None:
        self._alone = alone
        self._plunger = plunger
        self._address = address
        self._quirks = quirks
        self._bore_mm, self._syringe_ml = 14.427, 10.0
        self._percent = {"force": 100, "dim": 100}
        self._rate_ml_per_min = {False: 1.0, True: 1.0}
        """By whether it withdraws, like the plunger's totals."""
        self._saved_rates = dict(self._rate_ml_per_min)
        self._target_ml: float | None = None
        self._target_s = 2.0 if quirks.target_time_left else 3.0 if quirks.ramp_left else None
        self._ramps = dict.fromkeys((False, True), (0.5, 1.5)) if quirks.ramp_left else {}
        """The first and the last mL/min, by whether it withdraws. The plunger moves at their mean."""
        self._mode = "i"
        self._polled, self._saves = False, True
        self._prompt = ":"
        self._commands: dict[str, Handler] = {
            "ver": self._ver,
            "version": self._version,
            "address": self._set_address,
            "poll": self._poll,
            "nvram": self._nvram,
            "time": lambda words: " ".join(words) or "01/01/24 12:00:00 AM",
            "status": self._status,
            "diameter": self._diameter,
            "svolume": self._svolume,
            "tvolume": self._tvolume,
            "ctvolume": self._ctvolume,
            "ttime": self._ttime,
            "cttime": self._cttime,
            "cvolume": partial(self._clear, None),
            "stop": self._stop,
            "stp": self._stop,
            **{name: partial(self._percentage, name) for name in self._percent},
        }
        for withdraw in (False, True) if quirks.can_withdraw else (False,):
            letter = "iw"[withdraw]
            self._commands |= {
                f"{letter}rate": partial(self._rate, withdraw),
                f"{letter}ramp": partial(self._ramp, withdraw),
                f"{letter}run": partial(self._run, withdraw),
                f"{letter}volume": partial(self._volume, withdraw),
                f"c{letter}volume": partial(self._clear, withdraw),
            }
        if quirks.model == "legato":
            self._commands["load"] = self._load

    def split(self, data: bytes) -> tuple[list[bytes], bytes]:
        # A bare carriage return is a request too, for the prompt.
        return split_at(rb"(?<=\r)", data.replace(b"\n", b""))

    def command_in(self, request: bytes) -> str | None:
        match = re.fullmatch(r"([0-9]{0,2})@?(.*)", request.decode("latin-1").strip(), re.DOTALL)
        if match and (int(match[1] or 0) == self._address or (self._alone and not match[1])):
            return match[2]
        return None

    def answer(self, request: bytes, real_s: float) -> bytes:
        if (command := self.command_in(request)) is None:
            return b""
        name, *words = command.lower().split() or [""]
        named_zero = self._quirks.echo_address_zero and request.startswith(b"0")
        label = self._label(named_zero) if request[:1].isdigit() else ""
        try:
            text = self._handler(name)(words) if name else None
        except Refusal as refusal:
            text = str(refusal)
        setter = text is None and (bool(words) or name.startswith("c"))
        if self._plunger.swallows_reply() or (
            setter and self._address and self._quirks.chained_setters_silent
        ):
            return b""
        lines = [f"\n{label and label + ':'}{line}\r" for line in text.split("\n")] if text else []
        return "".join(lines).encode("ascii", "replace") + self._shown_prompt(named_zero)

    def tick(self, real_s: float) -> bytes:
        match self._plunger.follow():
            case None:
                return b""
            case Rest.REBOOTED:
                self.reboot()
                return b""
            case rest:
                self._prompt = "T*" if rest is Rest.DONE else "*"
                return b"" if self._polled else self._shown_prompt(named_zero=False)

    def reboot(self) -> None:
        """No alarm tells of it."""
        was_running, self._prompt = self._running, ":"
        self._plunger.forget()
        self._rate_ml_per_min, self._saves = dict(self._saved_rates), True
        self._polled &= self._quirks.reboot_keeps_poll
        if was_running and self._quirks.restarts_after_outage:
            self._move(self._plunger.withdrawing, self._target_ml or math.inf)

    @property
    def _running(self) -> bool:
        return self._prompt in ("<", ">")

    def _label(self, named_zero: bool) -> str:
        return f"{self._address:02}" if self._address or named_zero else ""

    def _shown_prompt(self, named_zero: bool) -> bytes:
        return f"\n{self._label(named_zero)}{self._prompt}".encode("ascii") + XON * self._polled

    def _handler(self, name: str) -> Handler:
        for known, handler in self._commands.items():
            if known == name or (len(name) >= 4 and known.startswith(name)):
                return handler
        raise _bad_command("Unknown command")

    def _require_rest(self) -> None:
        if self._running:
            raise _bad_command("Not allowed while the pump is running")

    def _end_target_reached(self) -> None:
        if self._prompt == "T*":
            self._prompt = ":"

    def _move(self, withdraw: bool, volume_ml: float) -> None:
        if volume_ml < 1e-12:
            self._plunger.halt()
            self._prompt = "T*"
        else:
            rate = fmean(self._ramps.get(withdraw) or [self._rate_ml_per_min[withdraw]])
            volume_ml = min(volume_ml, rate * (self._target_s or math.inf) / 60)
            started = self._plunger.run(withdraw, volume_ml, rate, self._bore_mm)
            self._prompt = "><"[withdraw] if started else ":"

    def _ver(self, _: list[str]) -> str:
        if self._quirks.model == "elite":
            return f"11 ELITE {'I/W' if self._quirks.can_withdraw else 'I'} Single 3.0.4"
        return f"Legato {110 if self._quirks.can_withdraw else 100} 3.0.6"

    def _version(self, _: list[str]) -> str:
        firmware = self._ver([]).split()[-1]
        return f"Firmware:      v{firmware}\nPump address:  {self._address}\nSerial number: EMULATED"

    def _set_address(self, words: list[str]) -> str:
        if not words:
            return f"Pump address is {self._address}"
        self._address = int(_number(words[0], 0, 99))
        return f"Pump address set to {self._address}"

    def _poll(self, words: list[str]) -> str | None:
        if not words:
            return f"Polling mode is {'ON' if self._polled else 'OFF'}"
        self._polled = _choice(words[0], "on", "off") == "on"
        return None

    def _nvram(self, words: list[str]) -> str | None:
        if not words:
            return f"NVRAM is {'ON' if self._saves else 'OFF'}"
        legato = "on", "none" if self._quirks.nvram_none else "off"
        self._saves = _choice(words[0], *(["off"] if self._quirks.model == "elite" else legato)) == "on"
        return None

    def _load(self, words: list[str]) -> str | None:
        if not words:
            return f"Quick Start - {MODES[self._mode]} (qs {self._mode})"
        self._require_rest()
        _choice(words[0], "qs")
        self._mode = _choice(words[-1], *(MODES if self._quirks.can_withdraw else "i"))
        return None

    def _percentage(self, name: str, words: list[str]) -> str | None:
        if not words:
            return f"{self._percent[name]}%"
        self._percent[name] = int(_number(words[0], 0, 100))
        return None

    def _diameter(self, words: list[str]) -> str | None:
        if not words:
            return f"{self._bore_mm:.4f} mm"
        self._require_rest()
        self._bore_mm = _number(words[0], 0.1, 33 if self._quirks.model == "elite" else 50)
        return None

    def _svolume(self, words: list[str]) -> str | None:
        if not words:
            return f"{self._syringe_ml:.4f} ml"
        self._require_rest()
        self._syringe_ml = _quantity(words, ML_PER_UNIT, 1e-4, 1000, "Syringe volume out of range")
        return None

    def _rate(self, withdraw: bool, words: list[str]) -> str | None:
        area_cm2 = bore_area_cm2(self._bore_mm)
        limits = {"min": area_cm2 * SLOWEST_CM_PER_MIN, "max": area_cm2 * FASTEST_CM_PER_MIN}
        if not words:
            return f"{_show(self._rate_ml_per_min[withdraw])}/min"
        if words[0] == "lim":
            return f"{_show(limits['min'])}/min to {_show(limits['max'])}/min"
        rate = limits.get(words[0]) or _quantity(
            words, _RATES, limits["min"], limits["max"], "Rate out of range"
        )
        self._rate_ml_per_min[withdraw] = rate
        if self._saves:
            self._saved_rates[withdraw] = rate
        if self._running and self._plunger.withdrawing == withdraw:
            self._move(withdraw, self._plunger.left_ml)
        return None

    def _tvolume(self, words: list[str]) -> str | None:
        if not words:
            return _show(self._target_ml) if self._target_ml else "Target volume not set"
        self._retarget(_quantity(words, ML_PER_UNIT, 1e-9, self._syringe_ml, "Target volume out of range"))
        return None

    def _ctvolume(self, _: list[str]) -> None:
        self._retarget(None)

    def _ttime(self, words: list[str]) -> str | None:
        if not words:
            return f"{self._target_s:g} seconds" if self._target_s else "Target time not set"
        self._require_rest()
        self._target_s = _number(words[0], 0.1, 360_000)
        return None

    def _cttime(self, _: list[str]) -> None:
        self._target_s = None
        self._ramps.clear()

    def _ramp(self, withdraw: bool, words: list[str]) -> str:
        if words:
            raise _bad_argument(words[0])
        if not (rates := self._ramps.get(withdraw)):
            return "Ramp not set up."
        return f"{_show(rates[0])}/min to {_show(rates[1])}/min in {self._target_s:g} seconds"

    def _retarget(self, target_ml: float | None) -> None:
        self._target_ml = target_ml
        self._end_target_reached()
        if self._running:
            withdraw = self._plunger.withdrawing
            self._move(withdraw, (target_ml or math.inf) - self._plunger.total_ml[withdraw])

    def _volume(self, withdraw: bool, _: list[str]) -> str:
        return _show(self._plunger.total_ml[withdraw])

    def _clear(self, withdraw: bool | None, _: list[str]) -> None:
        self._plunger.clear(withdraw)
        self._end_target_reached()

    def _run(self, withdraw: bool, _: list[str]) -> None:
        if self._quirks.model == "legato" and "iw"[withdraw] not in self._mode:
            raise _bad_command("Not available in this Quick Start mode")
        if self._prompt == "*" and self._quirks.stall_needs_display:
            raise _bad_command("Motor stalled")
        if self._prompt != "><"[withdraw]:
            done_ml = self._plunger.total_ml[withdraw] if self._quirks.rerun_finishes_target else 0.0
            self._move(withdraw, (self._target_ml or math.inf) - done_ml)
        if self._prompt == ":":
            raise _bad_command("Not ready")

    def _stop(self, _: list[str]) -> None:
        self._plunger.halt()
        if self._prompt != "*" or not self._quirks.stall_needs_display:
            self._prompt = ":"

    def _status(self, _: list[str]) -> str:
        withdraw = self._plunger.withdrawing
        rate_ml_per_s, total_ml = self._rate_ml_per_min[withdraw] / 60, self._plunger.total_ml[withdraw]
        ticks = total_ml / rate_ml_per_s * TICKS_PER_S[self._quirks.status_time]
        direction = ("IW" if self._running else "iw")[withdraw]
        flags = f"{direction}.{'.S'[self._prompt == '*']}.{'IW'[withdraw]}{'.T'[self._prompt == 'T*']}"
        femtolitres = f"{rate_ml_per_s * self._running * 1e12:.0f} {ticks:.0f} {total_ml * 1e12:.0f}"
        return f"{femtolitres} {flags[:5] if self._quirks.five_flags else flags}"


_RATES = {
    spelling: ml / minutes
    for volume, ml in ML_PER_UNIT.items()
    for time, minutes in MIN_PER_UNIT.items()
    for spelling in (f"{volume}/{time}", f"{volume[0]}/{time[0]}")
}


def _show(volume_ml: float) -> str:
    """Six digits in the unit that suits, whatever unit was sent."""
    unit = next((unit for unit, ml in ML_PER_UNIT.items() if volume_ml >= ml * (1 - 5e-7)), "ul")
    return f"{volume_ml / ML_PER_UNIT[unit]:.6g} {unit}"


def _number(word: str, lowest: float, highest: float, reason: str = "Out of range") -> float:
    if not re.fullmatch(r"[0-9]+\.?[0-9]*|\.[0-9]+", word):
        raise _bad_argument(word)
    if not lowest * (1 - 1e-5) <= float(word) <= highest * (1 + 1e-5):
        raise _bad_argument(word, reason)
    return float(word)


def _quantity(words: list[str], units: dict[str, float], lowest: float, highest: float, reason: str) -> float:
    unit = words[1] if len(words) > 1 else ""
    scale = 1000.0 if unit == "l" and units is ML_PER_UNIT else units.get(unit)
    if scale is None:
        raise _bad_argument(unit, "Invalid units")
    return _number(words[0], lowest / scale, highest / scale, reason) * scale


def _choice(word: str, *allowed: str) -> str:
    if word not in allowed:
        raise _bad_argument(word)
    return word
