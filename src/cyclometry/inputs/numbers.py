"""Numbers as people type them: with decimal commas, and with commas, points or spaces between thousands."""

import math
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

# What spreadsheets, R, MATLAB and people write where there is no value.
MISSING = frozenset(
    ["", "-", "--", "–", "—", "na", "n/a", "n.a.", "nd", "n.d.", "nan", "-nan", "null", "<na>", "#n/a"]
)

_WITH_POINT = re.compile(r"[+-]?(\d+|[1-9]\d{0,2}([, '’]\d{3})+)?(\.\d*)?(e[+-]?\d+)?")
_WITH_COMMA = re.compile(r"[+-]?(\d+|[1-9]\d{0,2}([. '’]\d{3})+)?(,\d*)?(e[+-]?\d+)?")


@lru_cache(maxsize=4096)
def readings(text: str) -> tuple[float | None, float | None]:
    """The value if the decimal mark is a point, and if it is a comma; None where that is no number."""
    text = unicodedata.normalize("NFKC", text).lower().replace("−", "-").strip()
    with_point = _finite(re.sub("[, '’]", "", text)) if _WITH_POINT.fullmatch(text) else None
    with_comma = (
        _finite(re.sub("[. '’]", "", text).replace(",", ".")) if _WITH_COMMA.fullmatch(text) else None
    )
    return with_point, with_comma


def is_number(text: str) -> bool:
    return readings(text) != (None, None)


def whole_number(text: str) -> int | None:
    """The value of 7, 07 or 7.0."""
    value = readings(text)[0]
    return int(value) if value is not None and value.is_integer() else None


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """The decimal marks that these numbers prove to be in use: 0,5 proves a comma, and 1,250 nothing."""
    marks = set()
    for with_point, with_comma in map(readings, texts):
        if (with_point is None) != (with_comma is None):
            marks.add("," if with_point is None else ".")
    return marks


def read_number(text: str, marks: set[str]) -> float:
    """The value, given the `decimal_marks` of its column. A ValueError says why there is none."""
    with_point, with_comma = readings(text)
    if with_point is None or with_comma is None or with_point == with_comma:
        value = with_comma if with_point is None else with_point
        if value is None:
            raise ValueError("is not a number")
        return value
    if marks == {","} and "," in text:
        return with_comma
    if marks == {"."} or (not marks and "." in text):
        return with_point
    raise ValueError(f"could be {with_point:g} or {with_comma:g}")


def _finite(text: str) -> float | None:
    if not re.match(r"[+-]?\.?\d", text):
        return None
    return float(text) if math.isfinite(float(text)) else None
