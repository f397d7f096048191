"""Phases from the FUCCI reporters, with no training."""

from dataclasses import replace

import numpy as np

from cyclometry.classification.assay import Calls, Rule
from cyclometry.classification.experiment import Experiment
from cyclometry.classification.fucci_levels import Reading, lit_shares, read_reporter, without_bleed
from cyclometry.classification.gates import EVERYWHERE
from cyclometry.errors import SettingsError
from cyclometry.settings import Sensor
from cyclometry.vocabulary import Phase, Role

LIT_GATE = 0.16
FILL_GATE = 0.65


def call_fucci(experiment: Experiment, sensor: Sensor) -> Rule:
    cdt1, geminin = (_read(experiment, role) for role in (Role.CDT1, Role.GEMININ))
    gates = {
        role: experiment.gates.settle(
            role, EVERYWHERE, LIT_GATE, unit="of a lit nucleus at that depth", how="default", portable=True
        )
        for role in (Role.CDT1, Role.GEMININ)
    }
    red = lit_shares(experiment, Role.CDT1, cdt1, geminin)
    core, fringe = experiment.column("geminin_core"), experiment.column("geminin_fringe")
    staged = core is not None and fringe is not None
    filled = np.zeros(len(experiment), bool)
    if core is not None and fringe is not None:
        fill = fringe / np.where(core > 0, core, np.nan)
        filled = (fill > FILL_GATE) & ~(red > 2 * LIT_GATE)
        geminin = replace(geminin, levels=np.where(filled, core, geminin.levels))
    green = lit_shares(experiment, Role.GEMININ, geminin, cdt1)
    red, green = without_bleed(experiment, red, green), without_bleed(experiment, green, red)
    experiment.remembered["levels"] = red, green

    def rule(calls: Calls, nudge: float) -> None:
        is_red, is_green = red > gates[Role.CDT1] * 1.4**nudge, green > gates[Role.GEMININ] * 1.4**nudge
        late = (Phase.S_G2 if staged else Phase.S_G2_M) if sensor == "sa" else Phase.S
        both = Phase.G1_S if sensor == "sa" else (Phase.G2 if staged else Phase.G2_M)
        calls.assign(~is_red & ~is_green, Phase.G1 if sensor == "sa" else Phase.G1_S, "neither reporter", 0.5)
        calls.assign(is_red & ~is_green, Phase.G1, "Cdt1 alone", 0.9)
        calls.assign(is_red & is_green, both, "Cdt1 and geminin", 0.9)
        calls.assign(~is_red & is_green, late, "geminin alone", 0.9)
        if staged:
            calls.assign(filled & is_green, Phase.M, "geminin fills the cell", 0.9)

    return rule


def _read(experiment: Experiment, role: str) -> Reading:
    reading = read_reporter(experiment, role)
    if reading is None:
        raise SettingsError(
            f"FUCCI needs both reporters, and there is no {role} channel.\n"
            f"Name it, for example --channel {role}=2."
        )
    return reading
