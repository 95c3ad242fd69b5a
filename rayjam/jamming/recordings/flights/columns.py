"""Finds a table's time, position and height columns, from its header and `scenario.flights.columns`."""

import re

from rayjam.config.flights import ROLE_GROUPS
from rayjam.errors import InputError
from rayjam.jamming.recordings.flights.table import Table
from rayjam.jamming.recordings.flights.units import BRACKETS, SYMBOLS, words

# Patterns for the words of a column's name, without its unit.
LOCAL = r"(.* )?(p|pos|position|local|location|estimate|est|gt|true|translation|enu|ned|world|uav|drone)\d*"
AXIS = rf"{{0}}|{LOCAL}( .*)? ({{0}})|({{0}}) {LOCAL}"
ABOVE_GROUND = r"(.* )?(rel|relative|agl|takeoff|take off|above ground|above home)( .*)?"
ABOVE_SEA = r"(.* )?(a?msl|asl|sea|abs|absolute|ellipsoid|ellipsoidal|wgs\d*)( .*)?"
VERTICAL = r"(?=(.* )?(alt|altitude|height|ele|elev|elevation|z)\b)"
NAMES = {
    "time": [r"t|ts|utc|date|elapsed|(.* )?(time|timestamps?|datetime|stamp|epoch)( .*)?"],
    "lat": [r"(.* )?(lat|latitude)( .*)?"],
    "lon": [r"(.* )?(lon|lng|long|longitude)( .*)?"],
    "x": [AXIS.format("([xy] )?east|easting") + f"|{LOCAL} e", AXIS.format("x|tx|px")],
    "y": [AXIS.format("([xy] )?north|northing") + f"|{LOCAL} n", AXIS.format("y|ty|py")],
    "height": [
        VERTICAL + r".*\b(takeoff|take off|home)\b.*",
        VERTICAL + ABOVE_GROUND + "|ascent|agl",
        rf"(?!{ABOVE_SEA}$)((.* )?height|(?!.*\bned\b)({AXIS.format('z|tz|pz|(z )?up|h')}))",
    ],
    "down": [AXIS.format("(z )?down") + rf"|{LOCAL} d|(?=.*\bned\b).*\bz\b.*"],
    "altitude": [VERTICAL + ABOVE_SEA + "|a?msl", r"(.* )?(alt|altitude|ele|elev|elevation)"],
}
# Columns about another thing than the drone's own position.
OTHER = re.compile(
    r"^home\b|\b(ref|target|goal|setpoint|sp|des|desired|cmd|rc|pilot|max|err|error|std|sigma|var|cov|delta"
    r"|accuracy|acc|accel|vel|velocity|speed|rate|sonar|vps|remaining|angle|ground elevation)\b"
)
DRONE_ID = re.compile(r"((drone|uav|vehicle|agent|aircraft|flight|track) ?)(id|name)?|id|callsign")


def plain_name(name: str) -> str:
    """The words of a name, less its unit. Of those in brackets, only the height's datum matters."""
    datum = [
        word for word in words(" ".join(BRACKETS.findall(name))) if word in ("agl", "msl", "amsl", "asl")
    ]
    outside = words(BRACKETS.sub("", name))
    return " ".join(
        [word for i, word in enumerate(outside) if word not in SYMBOLS or (i, word) == (0, "h")] + datum
    )


def matching(header: list[str], role: str) -> list[int]:
    """The columns whose names fit `role` best: for a time all that fit, else the shortest names."""
    names = [plain_name(name) for name in header]
    if role == "time":  # a column may be named by its unit alone, such as "seconds"
        names = [
            name or "t" * bool(re.search("sec|millis", whole.lower()))
            for name, whole in zip(names, header, strict=True)
        ]
    for pattern in NAMES[role]:
        found = [i for i, name in enumerate(names) if re.fullmatch(pattern, name) and not OTHER.search(name)]
        found.sort(key=lambda column: names[column].count(" "))
        if found:
            return [i for i in found if role == "time" or names[i].count(" ") == names[found[0]].count(" ")]
    return []


def named_in_header(header: list[str], group: str) -> dict[str, list[int]]:
    """The candidates for each role of the first alternative in `group` that the header names."""
    for roles in ROLE_GROUPS[group]:
        found = {role: matching(header, role) for role in roles}
        if all(found.values()):
            return found
    return {}


def find_columns(table: Table, given: dict[str, int | str]) -> dict[str, list[int]]:
    """Each role's column, from 0. Only the time may have several candidates."""
    names = [name.casefold() for name in table.header]
    by_name = {
        role: [names.index(column.casefold())]
        for role, column in given.items()
        if isinstance(column, str) and column.casefold() in names
    }
    by_number = {role: [column - 1] for role, column in given.items() if isinstance(column, int)}
    position = named_in_header(table.header, "position")
    is_clear = position and all(len(found) == 1 for found in position.values())
    numbered = by_number.keys() & {"lat", "lon", "x", "y"}
    if is_clear and numbered:
        # Such numbers are for another file of the list. Where the positions agree, they may fill in the rest.
        agree = all(by_number[role] == position.get(role) for role in numbered)
        unnamed = [
            roles
            for group in ROLE_GROUPS
            if not named_in_header(table.header, group)
            for roles in ROLE_GROUPS[group]
        ]
        by_number = {role: column for role, column in by_number.items() if agree and (role,) in unnamed}
    columns: dict[str, list[int]] = {}
    header = table.header
    for group, alternatives in ROLE_GROUPS.items():
        roles = [role for alternative in alternatives for role in alternative]
        chosen = {role: column for role, column in (by_number | by_name).items() if role in roles}
        columns |= chosen or named_in_header(header, group)
        if "lat" in columns and matching(header, "altitude") and matching(header, "x"):
            # Beside a latitude and an altitude, x, y and z may be anything, such as accelerations.
            header = ["" if plain_name(name) == "z" else name for name in header]
    _check(table, columns)
    return columns


def _check(table: Table, columns: dict[str, list[int]]) -> None:
    if not any(set(roles) <= columns.keys() for roles in ROLE_GROUPS["position"]):
        cause = "its header does not name" if table.header else "it has no header to name"
        raise InputError(
            f"{cause} the positions; {table.preview()}. Give this file's own columns, in the form "
            "'scenario.flights.columns={lon: 2, lat: 3, height: 4, time: 7}' or '{time: 1, x: 2, y: 3, z: 4}'"
        )
    for role, found in columns.items():
        if found[0] >= table.width:
            raise InputError(
                f"has {table.width} columns, but scenario.flights.columns.{role} is {found[0] + 1}"
            )
        if role != "time" and len(found) > 1:
            raise InputError(
                f"{role} could be {' or '.join(repr(table.name(column)) for column in found)}. "
                "Choose by name or number with scenario.flights.columns"
            )
    for column, name in enumerate(table.header):
        if DRONE_ID.fullmatch(plain_name(name)):
            drones = len(set(table.cells(column)) - {""})
            if 1 < drones <= len(table.rows) / 2:
                raise InputError(
                    f"its column '{name}' tells {drones} flights apart. "
                    "Save each in a file of its own, and list them in scenario.flights.files"
                )
