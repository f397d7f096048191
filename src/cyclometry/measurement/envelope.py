"""Whether a nuclear reporter keeps to the chromatin, or has spread through the cell as the envelope broke.

The reporter is read where the chromatin is bright (the core) and where it has nearly faded out (the
fringe). Inside an envelope the two fade together, however blurred the image and wherever the outline runs.
"""

from collections.abc import Mapping

import numpy as np

from cyclometry.image import RawImage, Values
from cyclometry.measurement.shape import Columns
from cyclometry.measurement.zones import Zone

# As shares of the brightness of the nucleus's brightest tenth.
CORE_FROM = 0.55
FRINGE_FROM, FRINGE_TO = 0.1, 0.3


def measure_envelope(
    channels: Mapping[str, RawImage],
    chromatin_role: str,
    nuclei: Zone,
    rim: Zone,
    backgrounds: Mapping[str, Values],
) -> Columns:
    """Each channel's median in the core and in the fringe, above its background."""
    chromatin, floor = channels[chromatin_role], backgrounds[chromatin_role]
    bright = np.maximum(nuclei.quantile(nuclei.ordered(chromatin), 0.9) - floor, 1e-30)

    def between(zone: Zone, low: float, high: float) -> Zone:
        values = zone.values(chromatin)
        return zone.where(
            (values >= zone.each(floor + low * bright)) & (values <= zone.each(floor + high * bright))
        )

    zones = {
        "core": between(nuclei, CORE_FROM, np.inf),
        "fringe": between(nuclei, FRINGE_FROM, FRINGE_TO).joined(between(rim, FRINGE_FROM, FRINGE_TO)),
    }
    return {
        f"{role}_{name}": zone.median(image) - backgrounds[role]
        for role, image in channels.items()
        for name, zone in zones.items()
    }
