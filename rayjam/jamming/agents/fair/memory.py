"""What a radio remembers: running averages of signals that it derives from its own readings.

The tables and formulas here serve both the simulator's kernels and the ONNX export.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rayjam.jamming.kernels.formulas import is_above, is_below, is_equal, larger, smaller, softsign

Named = Mapping[str, Any]

QUIET_DB, LEVEL_UNIT_DB = 8, 15
SURPRISE_DB, USUAL_SURPRISE, FEW_CHANNELS, MOST_DOUBT = 7, 0.4, 3, 4
YOUTH_START, LEAST_YOUTH = 1 / 3, 0.002


class Trace(NamedTuple):
    """Moves `rate` of the way to the signal `of`, times the signal `when`. With the defaults it is a copy."""

    of: str
    rate: float = 1
    when: str = "always"
    start: float = 0
    fade: float = 0
    """The share of itself that it loses in a slot, times the signal `fade_when`."""
    fade_when: str = "always"

    @property
    def is_copy(self) -> bool:
        return (self.rate, self.when, self.fade) == (1, "always", 0)

    @property
    def drift(self) -> float:
        """Keeps an average of zeros out of the subnormal numbers, which are slow."""
        return 1e-12 * (self.rate < 1)


def starts(traces: Mapping[str, Trace]) -> np.ndarray:
    return np.array([one.start for one in traces.values()], np.float32)


def followed(value: Any, signal: Any, gain: Any, fade: Any, drift: Any) -> Any:
    kept = value - fade * value
    return kept + gain * (signal - kept) + drift


CARRIED = {
    "origin": Trace("channel"),
    "tuned": Trace("tuned"),
    "energy_db": Trace("energy_db"),
    "level": Trace("level"),
    "usable": Trace("usable"),
    "quiet": Trace("quiet"),
    "touched": Trace("touched"),
    "neighbours": Trace("neighbours"),
    "drop": Trace("drop", when="sensed"),
    "recent_level": Trace("level", 0.6, "clear", -1.5),
    "mean_level": Trace("level", 0.2, "clear", -1.5),
    "mean_usable": Trace("usable", 0.03, "sensed", 0.5),
    "mean_flag": Trace("flag", 0.03, "sensed"),
    "recent_outcome": Trace("outcome", 0.3, "used", fade=0.03),
    "mean_outcome": Trace("outcome", 0.05, "used", fade=0.002),
    "habit": Trace("used", 0.03),
    "preference": Trace("other_noise", when="is_first"),
}
"""A radio that moves in step takes these along with the swaps of `hops`, as the pairs on each channel go."""

CHANNEL_TRACES = CARRIED | {
    "flag": Trace("flag"),
    "risk": Trace("risk"),
    "next_hop": Trace("next_hop"),
    "noise": Trace("noise"),
    "other_noise": Trace("other_noise"),
    "staleness": Trace("always", 0.3, start=1, fade=1, fade_when="sensed"),
    "usable_when_flagged": Trace("usable_when_flagged", 0.05),
    "luck": Trace("luck", 0.02),
    "luck_when_likely": Trace("luck_when_likely", 0.02),
    "churn": Trace("churn", 0.05, "sensed"),
    "tested": Trace("tested"),
    "refuted": Trace("refuted"),
}

RADIO_TRACES = {
    "delivered": Trace("delivered"),
    "sent": Trace("sent"),
    "moved": Trace("moved"),
    "backoff": Trace("backoff"),
    "link_strength": Trace("link_strength"),
    "youth": Trace("youth", start=YOUTH_START),
    "tuned": Trace("tuned"),
    "recent_success": Trace("delivered", 0.3, start=0.5),
    "mean_success": Trace("delivered", 0.05, start=0.5),
    "share": Trace("delivered", when="youth", start=0.5),
    "success_when_sending": Trace("delivered", 0.05, "sent", 0.5),
    "success_at_first": Trace("delivered", 0.15, "began", 0.5),
    "success_here": Trace("delivered", 0.3, "sent", fade=1, fade_when="let_go"),
    "failure_here": Trace("failed", 0.3, "sent", fade=1, fade_when="let_go"),
    "duty": Trace("sent", 0.02, start=1),
    "move_rate": Trace("moved", 0.03),
    "held": Trace("sent", 0.005, fade=1, fade_when="let_go"),
    "waited": Trace("idle", 0.005, fade=1, fade_when="sent"),
    "failures": Trace("failed", 0.05, "sent", fade=1, fade_when="acknowledged"),
}


def radio_signals(old: Named, read: Named) -> dict[str, Any]:
    """One number each. `youth` is 1 / (slots + 3), at which rate a trace is the mean of the episode."""
    sent = is_below(read["channel"], read["channels"])
    tuned = read["staying"] + sent * (read["channel"] - read["staying"])
    moved, idle = 1 - is_equal(tuned, read["staying"]), 1 - sent
    return {
        **read,
        "link_strength": softsign(0.1 * read["link_margin_db"]),
        "sent": sent,
        "idle": idle,
        "moved": moved,
        "began": larger(moved, sent - old["sent"]),
        "tuned": tuned,
        "let_go": moved + idle,
        "failed": 1 - read["delivered"],
        "acknowledged": is_above(read["delivered"], 0.5),
        "youth": larger(softsign(old["youth"]), LEAST_YOUTH),
    }


def channel_signals(old: Named, read: Named, radio: Named) -> dict[str, Any]:
    """One number for each channel. `level` is its energy over what the own link can bear, in 15 dB units."""
    level = (read["energy_db"] - radio["link_margin_db"]) * (1 / LEVEL_UNIT_DB)
    # Where a jammer is or just was, the energy says little about the pairs.
    touched = larger(read["flag"], old["flag"])
    untouched, tuned = 1 - touched, is_equal(read["channel"], radio["tuned"])
    usable = 0.5 - 0.5 * softsign(3 * level)
    quiet = 1 - softsign(larger(read["energy_db"] * (1 / QUIET_DB), 0))
    surprise = untouched * abs(level - old["recent_level"])
    is_surprise = is_above(surprise, SURPRISE_DB / LEVEL_UNIT_DB)
    # How much better a slot went than its energy foretold, which depends on the fading. It is scaled so that
    # its mean over the band is the own channel's.
    used = tuned * radio["sent"]
    luck = used * (radio["delivered"] - usable) * radio["channels"]
    has_moved = 1 - is_equal(old["origin"], read["channel"])
    return {
        **read,
        "level": level,
        "usable": usable,
        "usable_when_flagged": usable * read["flag"] * old["flag"],
        "quiet": quiet,
        "touched": touched,
        "drop": softsign(0.1 * (old["energy_db"] - read["energy_db"])),
        "churn": smaller(surprise * surprise, 1),
        # A move onto a channel that was empty and stays so proves nothing.
        "tested": has_moved * larger(untouched * is_below(quiet, 0.5), is_surprise),
        "refuted": has_moved * is_surprise,
        "clear": read["sensed"] * larger(untouched, 0.1),
        "tuned": tuned,
        "used": used,
        "luck": luck,
        "luck_when_likely": luck * (usable - 0.5),
        "outcome": 2 * radio["delivered"] - 1,
        "is_first": is_above(radio["youth"], 0.24),
    }


def updated_doubt(doubt: Any, refuted: Any, tested: Any) -> Any:
    """A CUSUM test of whether the others moved as this radio did, from two counts of channels.

    If they did, a channel that took another's place has about the energy that was carried there. A radio
    whose doubt reaches MOST_DOUBT stops moving in step, and so gathers no more evidence.
    """
    return larger(doubt + (refuted - USUAL_SURPRISE * tested) / larger(tested, FEW_CHANNELS), 0)
