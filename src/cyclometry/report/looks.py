"""How each channel is first shown in a viewer: one colour, and one contrast for the whole experiment."""

from dataclasses import dataclass
from itertools import cycle

import numpy as np

from cyclometry.preparation.nuclear import nuclear_roles
from cyclometry.report.drawing import Colour
from cyclometry.report.palette import CHANNELS
from cyclometry.report.wording import channel
from cyclometry.results.opened import Results
from cyclometry.vocabulary import REPORTER_ROLES

_GREY, _BEHIND_REPORTERS = (255, 255, 255), (170, 170, 170)
_FURTHER = ((0, 220, 255), (255, 200, 0), (255, 110, 40))
_SURVEYED = 50_000
# The share of nuclei below white; and the least white in SDs of the noise, so that an unlit channel stays dark.
_MARKER_WHITE, _REPORTER_WHITE = (0.99, 20), (0.95, 5)


@dataclass(frozen=True)
class Look:
    role: str
    name: str
    colour: Colour
    white: float
    """The level above the background that is shown at full brightness."""
    shown: bool


def channel_looks(results: Results) -> list[Look]:
    """The chromatin first. Channels that decide no call start hidden."""
    roles = results.record.roles if results.record.source == "images" else []
    chromatin = [role for role in nuclear_roles(roles) if role not in CHANNELS]
    features = results.features.iloc[:: 1 + len(results.features) // _SURVEYED]
    has_reporters = any(role in roles for role in REPORTER_ROLES)
    further, looks = cycle(_FURTHER), []
    for role in dict.fromkeys([*chromatin, *roles]):
        peaks = (features[f"{role}_mean"] + 2 * features[f"{role}_sd"]).dropna()
        if role in chromatin:
            colour, share, floor = _BEHIND_REPORTERS if has_reporters else _GREY, 0.99, 0.0
        else:
            colour = CHANNELS[role][1] if role in CHANNELS else next(further)
            share, noise_sds = _REPORTER_WHITE if role in REPORTER_ROLES else _MARKER_WHITE
            floor = noise_sds * features[f"{role}_noise"].median()
        white = float(np.nanmax([peaks.quantile(share), floor, 1e-6]))
        looks.append(Look(role, channel(role), colour, white, role in (*chromatin, *CHANNELS)))
    return looks


def field_backgrounds(results: Results) -> dict[str, dict[str, float]]:
    """By role, then by field. Taking it away lets one contrast serve all fields."""
    features, backgrounds = results.features, {}
    for role in results.record.roles:
        levels = features[f"{role}_background"].groupby(features["field"], observed=False).mean()
        levels = levels.fillna(levels.median()).fillna(0)
        backgrounds[role] = {str(field): float(level) for field, level in levels.items()}
    return backgrounds
