"""The units that a table's header gives its columns."""

import math
import re

from rayjam.errors import InputError

LENGTHS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "km": 1000.0, "ft": 0.3048}
# For each key of scenario.flights.units, its units in seconds, metres or degrees.
SCALES = {
    "time": {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0, "h": 3600.0},
    "xy": LENGTHS,
    "height": LENGTHS,
    "angle": {"deg": 1.0, "degE7": 1e-7, "rad": 180 / math.pi},
}
SPELLINGS = {
    "s": "sec second",
    "ms": "msec milli millisec millisecond",
    "us": "usec micro microsec microsecond",
    "ns": "nsec nano nanosec nanosecond",
    "min": "minute",
    "h": "hr hour",
    "m": "meter metre",
    "cm": "centimeter centimetre",
    "mm": "millimeter millimetre",
    "km": "kilometer kilometre",
    "ft": "feet foot",
    "deg": "degree dd",
    "degE7": "e7 dege7",
    "rad": "radian",
}
SYMBOLS = {symbol: symbol for symbol in SPELLINGS} | {
    word + plural: symbol
    for symbol, spelt in SPELLINGS.items()
    for word in spelt.split()
    for plural in ("", "s")
}
BRACKETS = re.compile(r"[(\[]([^)\]]*)")
NOT_UNITS = re.compile(r"utc|gmt|local|unix|epoch|gps|agl|a?msl|asl|rel|relative|wgs\d*|enu|ned|[new]|\d+")


def words(name: str) -> list[str]:
    """The words of a name such as `TimeUS`, `OSD.height [ft]` or `pos_x_m`, in lower case."""
    name = re.sub("[µμ]", "u", name).replace("°", " deg ")
    return [word.lower() for word in re.findall(r"[A-Z]+\d*(?![a-z])|[A-Z]?[a-z]+\d*|\d+", name)]


def stated_unit(name: str, quantity: str, given: str | None) -> str | None:
    """The unit in a column's name, or else the one `given` in the settings."""
    units = [SYMBOLS[word] for word in words(name) if SYMBOLS.get(word) in SCALES[quantity]]
    if units or given:
        return units[-1] if units else given
    for bracketed in BRACKETS.findall(name):
        if not all(NOT_UNITS.fullmatch(word) for word in words(bracketed)):
            raise unit_error(quantity, f"the unit of '{name}' is unknown")
    return None


def unit_error(quantity: str, cause: str) -> InputError:
    return InputError(f"{cause}. Give scenario.flights.units.{quantity}: {', '.join(SCALES[quantity])}")
