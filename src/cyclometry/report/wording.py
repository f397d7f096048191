"""Numbers as they are written for a reader."""

from collections.abc import Sequence
from math import isfinite

from cyclometry.statistics.readouts import CELL_NUMBER, DENSITY

CHANNEL_NAMES = {
    "dna": "DNA",
    "edu": "EdU",
    "ph3": "pH3",
    "mpm2": "MPM-2",
    "cdt1": "Cdt1",
    "dead": "dead-cell stain",
}
COUNTS = (CELL_NUMBER, DENSITY)


def channel(role: str) -> str:
    return CHANNEL_NAMES.get(role, role)


def percent(share: float, digits: int | None = None) -> str:
    if not isfinite(share):
        return "–"
    return f"{share:.{(1 if 0 < share < 0.095 else 0) if digits is None else digits}%}"


def figures(value: float, count: int = 3) -> str:
    """To `count` significant figures, without an exponent where that is short."""
    return f"{float(f'{value:.{count}g}'):,g}".replace("-", "−") if isfinite(value) else "–"


def level(measure: str, value: float) -> str:
    return figures(value) if measure in COUNTS else percent(value, 1)


def signed(value: float, digits: int = 1) -> str:
    return f"{value:+.{digits}f}".replace("-", "−") if isfinite(value) else "–"


def p_value(p: float) -> str:
    return "–" if not isfinite(p) else "< 0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def p_clause(p: float) -> str:
    return f"p {p_value(p)}" if p < 0.001 else f"p = {p_value(p)}"


def several(count: float, thing: str) -> str:
    return f"{count:,.0f} {thing}{'' if count == 1 else 's'}"


def listed(words: Sequence[str], most: int = 6) -> str:
    if len(words) > most:
        return f"{', '.join(words[: most - 1])} and {len(words) - most + 1:,} more"
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))
