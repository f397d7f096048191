import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real images and instrument files, which is not part of the repository."""
    folder = Path(os.environ.get("CYCLOMETRY_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip(f"needs the real data in {folder}; set CYCLOMETRY_SHARED to where they are")
    return folder
