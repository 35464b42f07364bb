"""Chen's load-coupled network: macros stay on, and small cells switch."""

from hcnlib.models.offloading.model import OffloadingModel

__all__ = ["OffloadingModel"]
