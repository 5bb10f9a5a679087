"""Derives a kernel's named test cases from its contract, its tile and its constraints."""

from ukgen.sweep.points import Layout, Point
from ukgen.sweep.sweeps import CasePlan, Sweeps

__all__ = ["CasePlan", "Layout", "Point", "Sweeps"]
