"""What a column is for, as far as its name says."""

import re
from functools import lru_cache
from typing import Literal

from aromatwin.recordings.names import (
    CONDITION_UNITS,
    G_PER_UNIT,
    ML_PER_UNIT,
    SECONDS_PER_UNIT,
    SIGNAL_UNITS,
    key,
    split_unit,
)

Role = Literal["time", "counter", "objective", "recording", "valve", "condition", "remark", "total"]

PEAK_FEATURES = ("rise", "plateau", "fall", "height")
"""Parameters 1 to 4 of Fukui et al.: the slopes from A to B, B to C and C to D, and C's height above A."""
LEVEL = ("level",)
CHANNEL = r"(?:ch|chan|channel|sensor|mq|tgs|qcm|mss) ?\d+"
FEATURE = rf"{'|'.join(PEAK_FEATURES + LEVEL)}|(?:f|feat|feature|p|param|parameter|slope) ?\d+"

_NUMBERED = r"( ?(no|nr|n|num|number|id|index|count|#))?"
_PATTERNS: dict[Role, str] = {
    "time": r"(\w+ )?(time|timestamp|datetime|date|elapsed|zeit|uhrzeit|datum|temps|tempo|tiempo|fecha|waktu"
    r"|zaman|czas|время|시간)"
    r"( ?(time|stamp|elapsed|utc|s|h|us|μs|seconds|minutes|hours))*"
    r"|t( s| h)?|at s|clock|year|month|days?|seconds?|secs?|minutes?|min|hours?|ms|millis|micros"
    r"|x value|\w*(時刻|時間|日時|时间)( 秒| 分)?",
    "counter": r"(cycle|step|iter|iteration|run|round|trial|experiment|exp|sample|blend|mixture|reading|measurement"
    rf"|row|repeat|replicate|batch|move|zyklus|schritt)s?{_NUMBERED}|no|nr|n|id|idx|index|number|#|unnamed \d+",
    "objective": r"f [zw]|distance|objective",
    "recording": r"(recording|file|log|path)( ?(file|name|path))*",
    "valve": r"valve( state| status| position| open)?|phase|stage|state|sampling|exposure|ventil",
    "remark": r"(note|comment|remark)s?( .*)?|operator|name|label|description|subject|retracted|rows|seed",
    "total": r"(\w+ )?(total|sum|volume|vol)( (total|sum|volume|vol|after|before|added))?|gesamt\w*|summe"
    r"|(pot|vial|waste|drain|drained|removed|withdrawn|discard|discarded|added|dosed|evaporated|evaporation|loss"
    r"|lost|headspace|rinse|aliquot|remaining|left|overflow|spill|abfall)( \w+)?",
}
_NO_LIQUID = re.compile(
    r"(\w+ )?(ph|brix|abv|score|rating|rank|intensity|liking|similarity|error|misfit|cost|price|density|viscosity"
    r"|conductivity|mass|weight|yield|duration|wait|rpm|speed|dilution|ratio|concentration|turbidity|colou?r"
    r"|panell?ist|position|slot|lot|week|year|age|quality|result|level|signal|response|baseline)( \w+)?"
)
_HYGROMETER = "(dht|sht|aht|bme|bmp)"
_CONDITIONS = {
    "temperature": r"temp|temperatur[ae]?|temp[cf]|tmp|suhu|celsius|bath|dew ?point|\w*[温溫]度|t [cf]$"
    rf"|température|температура|sıcaklık|온도|{_HYGROMETER} t",
    "humidity": r"humidity|humid|humi|humd|hum|rh|ah|r h|\w*feuchte|\w*feuchtigkeit|h?umedad|h?umidade|humidité"
    rf"|kelemba[bp]an|\w*[湿濕]度|umidità|влажность|nem|습도|{_HYGROMETER} h",
    "pressure": r"pressure|press$|pres$|baro|\w*druck|presi[oó]n|press(ão|ao|ion|ione)|tekanan|давление|気圧|气压",
    "flow": r"flow$|flow ?rate|mfc|流量",
}
_IN_LOGS: dict[Role, str] = {
    "time": r"time|timestamp|date|datetime|clock|millis|uptime|epoch|unix|rtc",
    "counter": r"index|idx|id|counter|cycle|step|seq|sequence|packet|frame|entry|scan",
    "remark": r"label|tag|class|category|target|marker|flag|event|error|err|status|mode|enabled|accuracy|valid"
    r"|stable|checksum|crc|heater|set ?point|set|battery|batt|vbat|vcc|vref|supply|rssi|altitude|latitude"
    r"|longitude|lat|lon|pump|fan|relay|motor|pwm|led|heat|idac|dt|interval|lux|light|digits|alarm",
}


@lru_cache(maxsize=10_000)
def role_of(name: str) -> Role | None:
    """In any table. None is for a liquid, a channel or a feature."""
    label, unit = split_unit(name)
    if label.strip() == "NO":  # Nitric oxide.
        return None
    role = next((role for role, pattern in _PATTERNS.items() if re.fullmatch(pattern, key(name))), None)
    if unit in ML_PER_UNIT or unit in G_PER_UNIT:
        return role if role == "total" else None
    if condition_of(name):
        return "condition"
    return "time" if unit in SECONDS_PER_UNIT and not re.search(r"\d.min$", name) else role


@lru_cache(maxsize=10_000)
def role_in_log(name: str) -> Role | None:
    """A log has no liquids, whose names could be anything, so one telling word is enough."""
    role, words = role_of(name), _words(name)
    by_word = next(
        (role for role, pattern in _IN_LOGS.items() if re.search(rf"\b({pattern})\b", words)), None
    )
    if role == "condition" and by_word == "remark":  # A heater's temperature is a setting.
        return by_word
    if role in ("total", "objective"):
        return None
    if by_word != "remark" and split_unit(name)[1] in SIGNAL_UNITS.keys() - {"count", "counts", "ticks"}:
        return None
    return role or by_word


@lru_cache(maxsize=10_000)
def condition_of(name: str) -> str | None:
    """`temperature`, `humidity`, `pressure` or `flow`, if the column logs one of these."""
    words, unit = _words(name), split_unit(name)[1]
    if unit in SIGNAL_UNITS or re.search(r"\b(compensated|corrected|resistance)\b", words):
        return None
    found = (kind for kind, pattern in _CONDITIONS.items() if re.search(rf"\b({pattern})\b", words))
    return CONDITION_UNITS.get(unit) or next(found, None)


def is_no_liquid(name: str) -> bool:
    """Whether a column without a unit of amount is named like a measurement or a setting."""
    return bool(_NO_LIQUID.fullmatch(key(name)))


@lru_cache(maxsize=10_000)
def is_feature(name: str) -> bool:
    """Whether a column's name marks it as the sensor's."""
    pattern = rf"{CHANNEL}.*|.+ {CHANNEL}|(?:.+(?: |(?<=\d)))?(?:{FEATURE})|(?:f|feat|feature) \d+ \d+"
    return bool(re.fullmatch(pattern, key(name)))


def _words(name: str) -> str:
    """`ChamberFlow2 (a/b)` is `chamber flow`."""
    bare = re.sub(r"(?<=\S)\s*[(\[].*[)\]]$", "", name)
    return key(re.sub(r"(?<=[a-z])(?=[A-Z])|\d+", " ", bare)).strip()
