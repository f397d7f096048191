"""Changing one entry under [set] in gates.toml, and leaving the rest as the user wrote it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import tomlkit

from cyclometry.classification.gates import EVERYWHERE
from cyclometry.files import write_text
from cyclometry.results.gates_file import read_text_and_values

Kind = Literal["samples", "fields"]


def set_gate(path: Path, name: str, scope: str, value: float | None) -> None:
    """None gives the gate back to the automatic rule."""
    with _user_part(path) as chosen:
        places = [chosen[scope]] if scope in chosen else []
        if scope == EVERYWHERE:
            places.insert(0, chosen)
        elif not places:
            chosen[scope] = tomlkit.inline_table()
            places = [chosen[scope]]
        for place in places[value is not None :]:
            place.pop(name, None)
        if value is not None:
            places[0][name] = value
        if scope in chosen and not chosen[scope]:
            del chosen[scope]


def set_exclusion(path: Path, kind: Kind, name: str, reason: str | None) -> None:
    """None counts the sample or field again."""
    key = f"exclude_{kind}"
    with _user_part(path) as chosen:
        listed = chosen.unwrap().get(key, {})
        if not isinstance(listed, dict):
            listed = dict.fromkeys(map(str, listed if isinstance(listed, list) else [listed]), "")
        reasons = tomlkit.inline_table()
        reasons.update({each: why for each, why in (listed | {name: reason}).items() if why is not None})
        chosen.pop(key, None)
        if reasons:
            chosen[key] = reasons


@contextmanager
def _user_part(path: Path) -> Iterator[Any]:
    text, values = read_text_and_values(path)
    # tomlkit takes seconds over a screen's [found], so it is left as text unless [set] goes on after it.
    head, *found = re.split(r"(?m)^(?=\[found\]$)", text, maxsplit=1)
    document = tomlkit.parse(head)
    if document.unwrap().get("set") != values.get("set"):
        document, found = tomlkit.parse(text), []
    yield document.setdefault("set", tomlkit.table())
    write_text(path, "\n\n".join([tomlkit.dumps(document).rstrip(), *found]).rstrip() + "\n")
