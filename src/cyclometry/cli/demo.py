"""`cyclometry demo`."""

from pathlib import Path


def demo(*, out: Path = Path("cyclometry-demo")) -> None:
    """Simulate a small plate and a tumour series, and analyse both.

    Args:
        out: The folder for the simulated images and their results; cyclometry-demo by default.
    """
    from cyclometry.cli.terminal import TerminalProgress, print_summary
    from cyclometry.pipeline.demo import SIMULATED, run_demo

    print(SIMULATED)
    with TerminalProgress() as progress:
        experiments = run_demo(out, progress)
    for results in experiments:
        print_summary(results)
