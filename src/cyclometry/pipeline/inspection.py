"""What a run would read, and what it still needs. No pixel is read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from cyclometry.inputs.discovery import discover
from cyclometry.inputs.field import Field
from cyclometry.inputs.roles import Roles, assign_roles, shows_nuclei
from cyclometry.settings import Settings
from cyclometry.vocabulary import REPORTER_ROLES


class Need(NamedTuple):
    reason: str
    option: tuple[str, ...]
    """What to add to the command, with a word in capitals for the user to replace."""


@dataclass(frozen=True)
class Inspection:
    fields: list[Field]
    """With the samples that the sheet gives them."""
    roles: Roles
    notes: list[str]
    needs: list[Need]


def inspect_inputs(inputs: Sequence[Path], settings: Settings) -> Inspection:
    inventory = discover(inputs, settings)
    fields, notes = inventory.fields, inventory.notes
    roles = assign_roles(fields, settings.channels, strict=False)
    # Without a sheet or time points, each well or file is a sample, and pandas need not be loaded.
    if settings.samples or settings.control or any(field.time_point for field in fields):
        fields, sheet_notes = _with_samples(fields, settings)
        notes = [*notes, *sheet_notes]
    readable = [field for field in fields if not field.problem] or fields
    return Inspection(fields, roles, notes, _needs(readable, roles, settings))


def _with_samples(fields: list[Field], settings: Settings) -> tuple[list[Field], list[str]]:
    import pandas as pd

    from cyclometry.inputs.layout import lay_out

    table = pd.DataFrame(
        [
            (
                field.name,
                field.sample,
                field.plate,
                field.well,
                field.time_point,
                "|".join(map(str, field.files)),
            )
            for field in fields
        ],
        columns=["field", "sample", "plate", "well", "time_point", "files"],
    )
    layout = lay_out(table.astype({"time_point": "Int64"}), settings.samples, settings.control)
    return [replace(field, sample=layout.sample_of[field.name]) for field in fields], layout.notes


def _needs(fields: list[Field], roles: Roles, settings: Settings) -> list[Need]:
    needs = []
    if unsized := [field for field in fields if field.pixel_size_um is None]:
        needs.append(
            Need(f"{unsized[0].name} has no pixel size. Give it in micrometres.", ("--pixel-size", "UM"))
        )
    stacks = {field.shape[1]: field for field in fields if field.shape[1] > 1 and field.z_step_um is None}
    if volume := next((field for field in stacks.values() if _is_volume(field, settings)), None):
        reason = f"{volume.name} does not say how far apart its planes are. Give it in micrometres."
        needs.append(Need(reason, ("--z-step", "UM")))
    assigned = [
        roles.of(field) for field in {(field.channels, field.dyes): field for field in fields}.values()
    ]
    unseen = [taken for taken in assigned if not shows_nuclei(taken)]
    only_reporters = bool(unseen) and all("fucci" in name for taken in unseen for name in taken)
    if only_reporters:
        reason = "With no nuclear channel, the two reporters are outlined together. Say which is which."
        needs.append(Need(reason, ("--channel", "cdt1=NUMBER", "--channel", "geminin=NUMBER")))
    elif unseen:
        reason = "The names do not tell which channel shows the nuclei. Say dna for a DNA stain, or histone."
        needs.append(Need(reason, ("--channel", "dna=NUMBER")))
    has_reporter = any(role in taken for taken in assigned for role in REPORTER_ROLES)
    if settings.fucci is None and (only_reporters or has_reporter):
        needs.append(
            Need("FUCCI sensors differ in what a colour means. Say sa, ca or pip.", ("--fucci", "SENSOR"))
        )
    return needs


def _is_volume(field: Field, settings: Settings) -> bool:
    from cyclometry.preparation.planes import plane_mode

    return plane_mode(field.shape[1], None, settings.planes) == "volume"
