"""The models. Each built-in one is a folder, and `register` adds one from outside."""

from hcnlib.models.carriers import CarriersModel
from hcnlib.models.contract import MODELS, Model, register
from hcnlib.models.offloading import OffloadingModel
from hcnlib.models.plain import PlainModel
from hcnlib.models.sleeping import SleepingModel

__all__ = ["MODELS", "Model", "PlainModel", "register"]

register(OffloadingModel)
register(SleepingModel)
register(CarriersModel)
