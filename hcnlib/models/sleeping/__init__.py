"""TACT's network: any cell may sleep, and its locations join the cells that are still on."""

from hcnlib.models.sleeping.model import SleepingModel

__all__ = ["SleepingModel"]
