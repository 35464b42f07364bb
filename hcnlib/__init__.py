"""Learn, check and extend reinforcement learning for energy saving in cellular networks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = ["InputError", "benchmark", "compare", "load_policy", "load_scenario", "policy", "sweep"]

if TYPE_CHECKING:
    from hcnlib.checks import InputError
    from hcnlib.comparison import compare
    from hcnlib.policies import load_policy, policy
    from hcnlib.scenario import load_scenario
    from hcnlib.suite.scoring import benchmark
    from hcnlib.sweeps import sweep

# Imported on first use, so that `hcnlib --help` does not wait for Numba and pandas.
_HOMES = {
    "InputError": "checks",
    "benchmark": "suite.scoring",
    "compare": "comparison",
    "load_policy": "policies",
    "load_scenario": "scenario",
    "policy": "policies",
    "sweep": "sweeps",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hcnlib' has no attribute {name!r}")
    return getattr(import_module(f"hcnlib.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
