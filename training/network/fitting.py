"""The training loop, made for one CPU core."""

import argparse
import time
from pathlib import Path

import torch

from training.network.targets import loss_of


def start_run(description):
    """Seed torch, and return the data folder and the output folder from the command line."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    return arguments.data, arguments.out


def fit(network, next_batch, steps, rate, checkpoint):
    """Train with a rate that warms up, holds and falls to zero, saving the weights along the way."""
    named = dict(network.named_parameters())
    hidden = {
        name
        for name, value in named.items()
        if value.ndim == 2 and name.split(".")[0] not in ("stem", "head")
    }
    optimisers = [
        torch.optim.Muon(
            [named[name] for name in sorted(hidden)], lr=rate, weight_decay=0.02, momentum=0.9, ns_steps=4
        ),
        torch.optim.AdamW(
            [value for name, value in named.items() if name not in hidden],
            lr=rate / 5,
            weight_decay=0,
            fused=True,
        ),
    ]

    def schedule(step):
        return min((step + 1) / 100, 1.0, (1 - step / steps) / 0.7)

    schedules = [torch.optim.lr_scheduler.LambdaLR(optimiser, schedule) for optimiser in optimisers]
    total = 0.0
    for step in range(1, steps + 1):
        images, maps = next_batch()
        with torch.autocast("cpu", torch.bfloat16):
            output = network(torch.from_numpy(images))
        loss = loss_of(output, torch.from_numpy(maps))
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        for optimiser, scheduler in zip(optimisers, schedules, strict=True):
            optimiser.step()
            scheduler.step()
        network.zero_grad()
        total += loss.item()
        if step % 250 == 0 or step == steps:
            print(f"step {step}: loss {total / 250:.4f} after {time.process_time():.0f} s", flush=True)
            torch.save(network.state_dict(), checkpoint)
            total = 0.0
