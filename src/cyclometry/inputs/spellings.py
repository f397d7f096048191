"""Wells as they are typed in sheets and tables: alone, as row and column, or as a range."""

import re
from collections.abc import Sequence

from cyclometry.errors import InputError, SettingsError
from cyclometry.inputs.names import fold, listing
from cyclometry.inputs.numbers import is_number, whole_number
from cyclometry.inputs.wells import parse_well, row_letters, well_key, well_name

_DATE = re.compile(r"\d{4}-\d\d-\d\d.*|\d{1,2}[-/. ][a-z]{3}.*|[a-z]{3}[-/. ]\d+|\d+[/.]\d+[/.]\d+")


def well_of(text: str, where: str) -> str:
    """One well, as A01."""
    folded = fold(text).rstrip(".")
    # A bare 1020 is as likely to be a count of wells, or what Excel made of something, as row 10, column 20.
    is_bare_number = is_number(folded) and not (folded.isdecimal() and folded.startswith("0"))
    if not is_bare_number and (well := parse_well(folded)):
        return well
    if match := re.fullmatch(r"([1-9]\d?)[ _-]?([a-z])", folded):
        return well_at(match[2], match[1], where)
    raise InputError(f"{where}: {text!r} is not a well{_why_not(folded)}.\nWrite wells as A1 or A01.")


def wells_in(text: str, where: str) -> list[str]:
    """The wells of A1, of the list "A1, A2", or of the block A1:B6 or A1-B6."""
    if parse_well(fold(text)):
        return [well_of(text, where)]
    wells = []
    for part in re.split(r"\s*[,;]\s*|(?<=\d) (?=[a-z]+\d)", fold(text)):
        if match := re.fullmatch(r"([a-z]+\d+) ?(?:[-:–]|to) ?([a-z]+\d+)", part):
            rows, columns = zip(*(well_key(well_of(end, where)) for end in match.groups()), strict=True)
            wells += [well_name(row, column) for row in _span(rows) for column in _span(columns)]
        elif part:
            wells.append(well_of(text if part == fold(text) else part, where))
    return wells or [well_of(text, where)]


def in_wells(wells: Sequence[str | None], wanted: Sequence[str]) -> list[bool]:
    """Whether each of `wells` is among those that --wells names, singly or in blocks."""
    found = set(filter(None, wells))
    try:
        blocks = {text: set(wells_in(text, "--wells")) for text in wanted}
    except InputError as error:
        raise SettingsError(str(error)) from None
    if absent := [text for text, block in blocks.items() if not block & found]:
        raise SettingsError(
            f"There are no images of well {', '.join(absent)}. "
            f"The wells found are {listing(sorted(found, key=well_key), 12)}."
        )
    kept = set().union(*blocks.values())
    return [well in kept for well in wells]


def well_at(row: str, column: str, where: str) -> str:
    """The well of a row, as letters or a number from 1, and a column."""
    row_number, column_number = whole_number(row), whole_number(column)
    letters = fold(row) if row_number is None else row_letters(row_number) if 0 < row_number < 100 else ""
    if letters.isalpha() and (well := parse_well(f"{letters}{column_number}")):
        return well
    raise InputError(
        f"{where}: row {row!r} and column {column!r} are not a well.\n"
        "Write rows as letters or as numbers from 1, and columns as numbers from 1."
    )


def _span(ends: tuple[int, ...]) -> range:
    return range(min(ends), max(ends) + 1)


def _why_not(folded: str) -> str:
    if _DATE.fullmatch(folded):
        return "; Excel may have turned it into a date, so format the column as text"
    if re.fullmatch(r"\d+000|[\d.,]+e\+?\d+", folded):
        return "; Excel reads a name such as 1E3 as a number, so give the plate a column of its own"
    return "; a number alone does not tell its row and column" if is_number(folded) else ""
