"""Which samples are controls. Only negative controls are expected to cycle normally."""

from collections.abc import Mapping, Sequence

from cyclometry.errors import InputError, SettingsError
from cyclometry.inputs.names import find_column, fold, label_key, listing, plain_name, suggestion
from cyclometry.inputs.numbers import MISSING, readings, whole_number
from cyclometry.inputs.wells import parse_well

Values = dict[str, str]

_YES = {"true", "yes", "y", "t", "x", "✓", "wahr", "vrai", "control", "ctrl"}
_NO = {"false", "no", "n", "f", "falsch", "faux", "none", "sample", "test", "treated", "treatment", "trt"}
_NO |= {"compound", "drug", "dose", "experimental", "empty", "blank"}
_NEGATIVE = {"negative", "neg", "negcon", "nc"}
_UNTREATED = _NEGATIVE | {"vehicle", "dmso", "untreated", "mock", "nt", "scr", "scrambled"}
_POSITIVE = {"positive", "pos", "poscon", "pc", "+"}
_KIND_COLUMNS = ("role", "well_type", "well_role", "pert_type")


def mark_controls(
    samples: list[Values], control: Mapping[str, Sequence[str]], listed: list[Values], notes: list[str]
) -> tuple[list[bool], list[bool]]:
    """Whether each sample is a negative control, and a positive one. `listed` are the sheet's own rows."""
    samples = _with_kinds_as_marks(samples, notes) if not control else samples
    marks = {fold(row.get("control", "")) for row in (*samples, *listed)}
    kinds = [_kind(sample.get("control", ""), marks) for sample in samples]
    positive = [
        kind == "positive" or _kind(sample.get("positive_control", ""), set()) in ("negative", "positive")
        for sample, kind in zip(samples, kinds, strict=True)
    ]
    if control:
        negative = _chosen(samples, control, listed, notes)
        return negative, [
            is_positive and not is_chosen for is_positive, is_chosen in zip(positive, negative, strict=True)
        ]
    if None in kinds:
        word = samples[kinds.index(None)]["control"]
        raise InputError(
            f"The control column has {word!r}, which does not say whether that is a negative control.\n"
            f"Write negative, positive or nothing there, or choose with --control control={word}."
        )
    negative = [
        kind == "negative" and not is_positive for kind, is_positive in zip(kinds, positive, strict=True)
    ]
    return negative, positive


def likely_control(samples: list[Values]) -> str | None:
    """COLUMN=VALUE for samples that look untreated, to suggest where none is marked."""
    for column in dict.fromkeys(column for sample in samples for column in sample):
        texts = dict.fromkeys(sample.get(column, "") for sample in samples)
        likely = [text for text in texts if fold(text) in _UNTREATED | {"control", "ctrl"}]
        if likely and len(texts) > 1:
            return f"{column}={likely[0]}"
    return None


def _with_kinds_as_marks(samples: list[Values], notes: list[str]) -> list[Values]:
    """A column such as role, which calls some wells negative, serves where there is no control column."""
    if not any(sample.get("control") for sample in samples):
        for column in _KIND_COLUMNS:
            words = [_word(sample.get(column, "")) for sample in samples]
            if _NEGATIVE.intersection(words):
                notes.append(f"Controls were taken from the column {column}. --control overrules that.")
                marks = [word if word in _NEGATIVE | _POSITIVE else "" for word in words]
                return [sample | {"control": mark} for sample, mark in zip(samples, marks, strict=True)]
    return samples


def _word(text: str) -> str:
    return plain_name(text).removesuffix("control").removesuffix("ctrl").strip("_") or fold(text)


def _kind(text: str, marks: set[str]) -> str | None:
    """What a mark means, "negative", "positive" or "", or None if that is not known."""
    mark, number, word = fold(text), whole_number(text), _word(text)
    # Some sheets write -1 and 1, or - and +, for the two kinds; alone, 1 is yes and - is no.
    if number == 1:
        return "positive" if any(whole_number(other) == -1 for other in marks) else "negative"
    if number == -1 or (mark == "-" and "+" in marks) or word in _YES | _UNTREATED:
        return "negative"
    if word in _POSITIVE:
        return "positive"
    return "" if number == 0 or mark in MISSING or word in _NO else None


def _chosen(
    samples: list[Values], control: Mapping[str, Sequence[str]], listed: list[Values], notes: list[str]
) -> list[bool]:
    """Samples that have one of the values in every column named."""
    everything = [*samples, *listed]
    columns = list(dict.fromkeys(column for row in everything for column, text in row.items() if text))
    wanted: dict[str, list[str]] = {}
    for typed, values in control.items():
        column = find_column(typed, columns)
        if column is None:
            raise SettingsError(
                f"--control names the column {typed}, but the columns are {listing(columns)}."
                f"{suggestion(typed, columns)}\nA sample sheet, given with --samples, adds its own."
            )
        present = list(dict.fromkeys(row.get(column, "") for row in everything))
        for value in values:
            if not any(_has(row, column, value) for row in everything):
                raise SettingsError(
                    f"--control {typed}={value} matches nothing.{suggestion(value, present)}\n"
                    f"The values of {typed} are {listing(text or '(empty)' for text in present)}."
                )
        wanted.setdefault(column, []).extend(values)

    def is_control(row: Values) -> bool:
        return all(any(_has(row, column, value) for value in values) for column, values in wanted.items())

    described = " and ".join(f"{column} {' or '.join(values)}" for column, values in wanted.items())
    if not any(map(is_control, everything)):
        raise SettingsError(
            f"No sample has {described}.\nA control must match every column that --control names."
        )
    chosen = [is_control(sample) for sample in samples]
    if not any(chosen):
        notes.append(f"No control ({described}) is in the input.")
    return chosen


def _has(row: Values, column: str, typed: str) -> bool:
    """As the value stands now, or as the sheet had it before a dose was taken out of it."""
    texts = {row.get(column, ""), row.get(f"sheet_{column}", row.get(column, ""))}
    return any(_is_same(column, typed, text) for text in texts)


def _is_same(column: str, typed: str, text: str) -> bool:
    if column == "well":
        return parse_well(typed) == text
    number = readings(typed)[0]
    return label_key(typed) == label_key(text) or (number is not None and number == readings(text)[0])
