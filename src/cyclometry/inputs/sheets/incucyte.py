"""The .PlateMap files of Incucyte's plate map editor."""

from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from cyclometry.errors import InputError
from cyclometry.inputs.names import plain_name
from cyclometry.inputs.rows import reading, tidy
from cyclometry.inputs.sheets.entry import Entry
from cyclometry.inputs.spellings import well_at

_COLUMNS = {"Compound": "treatment", "CellType": "cell_line"}


def read_plate_map(path: Path) -> list[Entry]:
    try:
        with reading(path):
            wells = ElementTree.parse(path).iter("well")
        entries = []
        for well in wells:
            # Rows and columns count from 0 here.
            name = well_at(str(int(well.attrib["row"]) + 1), str(int(well.attrib["col"]) + 1), path.name)
            if values := _contents(well):
                entries.append(Entry(f"{path.name}, well {name}", {"well": name, **values}))
    except (ElementTree.ParseError, KeyError, ValueError) as error:
        raise InputError(f"{path.name} is not an Incucyte plate map ({error}).\nExport it again.") from error
    return entries


def _contents(well: ElementTree.Element) -> dict[str, str]:
    values = {}
    seen: Counter[str] = Counter()
    for item in well.iter("wellItem"):
        kind, reference = item.attrib["type"], item.find("referenceItem")
        seen[kind] += 1
        suffix = f"_{seen[kind]}" if seen[kind] > 1 else ""
        name = "" if reference is None else reference.get("displayName") or reference.get("description", "")
        values[_COLUMNS.get(kind, plain_name(kind)) + suffix] = tidy(name)
        if kind == "Compound" and item.get("concentration"):
            values[f"dose{suffix}"] = (
                f"{item.get('concentration')} {item.get('concentrationUnits', '')}".strip()
            )
    return values
