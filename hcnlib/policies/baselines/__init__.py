"""Policies that do not learn: fixed patterns, random play, and the operator's rule."""

from hcnlib.policies.baselines.patterns import AllOff, AllOn, Fixed, Random
from hcnlib.policies.baselines.threshold import Threshold

__all__ = ["AllOff", "AllOn", "Fixed", "Random", "Threshold"]
