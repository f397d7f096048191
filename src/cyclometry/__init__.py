"""Cell-cycle profiles from fluorescence microscope images."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cyclometry.errors import CyclometryError, InputError, ResultsError, SettingsError

if TYPE_CHECKING:
    from cyclometry.image import Image
    from cyclometry.inputs.discovery import read
    from cyclometry.pipeline.arrays import measure, segment
    from cyclometry.pipeline.running import run
    from cyclometry.pipeline.second_half import classify
    from cyclometry.results.opened import Results, open_results

__version__ = "0.1.0"
__all__ = [
    "CyclometryError",
    "Image",
    "InputError",
    "Results",
    "ResultsError",
    "SettingsError",
    "classify",
    "measure",
    "open_results",
    "read",
    "run",
    "segment",
]

# Each name is imported when first used, so that the command starts at once.
_HOMES = {
    "Image": "image",
    "Results": "results.opened",
    "classify": "pipeline.second_half",
    "measure": "pipeline.arrays",
    "open_results": "results.opened",
    "read": "inputs.discovery",
    "run": "pipeline.running",
    "segment": "pipeline.arrays",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'cyclometry' has no attribute {name!r}")
    return getattr(import_module(f"cyclometry.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
