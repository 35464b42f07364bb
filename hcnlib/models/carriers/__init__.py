"""Today's networks: a sector's lowest carrier stays on, and its other carriers may sleep."""

from hcnlib.models.carriers.model import CarriersModel

__all__ = ["CarriersModel"]
