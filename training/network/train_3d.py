"""Remakes the 3D network from the 2D one in OUT: python -m training.network.train_3d ../shared/data OUT"""

from functools import partial

import numpy as np
import torch

from training.network.blocks import stack_batch
from training.network.export import export
from training.network.fitting import fit, start_run
from training.network.sources import outlined_planes
from training.network.stacks import extruded_stacks, outlined_stacks, simulated_stacks
from training.network.unet import StackNet

STEPS = 25000
RATE = 0.005
SHARES = {"embryos": 0.27, "organoids": 0.1, "simulated": 0.41, "dsb2018": 0.13, "kromp2020": 0.09}


def main():
    data, out = start_run(__doc__)
    sets = {name: outlined_stacks(data / name) for name in ("embryos", "organoids")}
    sets |= {name: extruded_stacks(*outlined_planes(data / name), 200) for name in ("dsb2018", "kromp2020")}
    sets["simulated"] = simulated_stacks(1100)
    stacks = [stack for name in SHARES for stack in sets[name][0]]
    weights = np.concatenate([share * sets[name][1] / sets[name][1].sum() for name, share in SHARES.items()])

    network = StackNet()
    network.start_from(torch.load(out / "nuclei_2d.pt"))
    next_batch = partial(stack_batch, np.random.default_rng(0), stacks, weights)
    fit(network, next_batch, STEPS, RATE, out / "nuclei_3d.pt")
    export(network, next_batch, out / "nuclei_3d.onnx")


if __name__ == "__main__":
    main()
