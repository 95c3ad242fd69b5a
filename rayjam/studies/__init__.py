"""Comparisons over seeds and held-out tasks, and the papers' figures. This loads no torch or Ray."""

from rayjam.studies.design import Axis, Comparison, Curves, Point, Subject
from rayjam.studies.study import KINDS, compare, replot, reproduce, resume, run_study

__all__ = [
    "KINDS",
    "Axis",
    "Comparison",
    "Curves",
    "Point",
    "Subject",
    "compare",
    "replot",
    "reproduce",
    "resume",
    "run_study",
]
