"""Rules that need no training. All but `central` and `best-fixed` read only what a pair's own radio knows."""

from rayjam.jamming.baselines.centralised import BestFixed, Central
from rayjam.jamming.baselines.forecast import Forecast
from rayjam.jamming.baselines.rule import Rule
from rayjam.jamming.baselines.rules import Bandit, Fhss, Fixed, Listen, Quietest, Random, Sacrifice, Stay
from rayjam.jamming.parts import named_class

BUILT_IN = {
    kind.__name__.lower(): kind
    for kind in (Random, Fixed, Sacrifice, Fhss, Stay, Quietest, Listen, Bandit, Forecast, Central)
} | {"best-fixed": BestFixed}


def rule_class(name: str) -> type[Rule]:
    return named_class(name, BUILT_IN, Rule)
