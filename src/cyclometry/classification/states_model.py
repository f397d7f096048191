"""A model of states that a user has trained, and its file."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cyclometry.errors import InputError, SettingsError
from cyclometry.learning.forests import read_forests, write_forests
from cyclometry.learning.model_file import read_model
from cyclometry.learning.svm import read_machines, write_machines

KIND = "states"


class Classifier(Protocol):
    """Its probabilities assume that all classes are equally common."""

    @property
    def classes(self) -> tuple[str, ...]: ...

    @property
    def features(self) -> tuple[str, ...]: ...

    def probabilities(self, rows: ArrayLike) -> NDArray[np.float64]: ...


# By method: how its classifier is written to a model file, and read back.
WRITERS: dict[str, Callable[[Path, Any, str, dict[str, Any]], None]] = {
    "forests": write_forests,
    "svm": write_machines,
}
READERS: dict[str, Callable[[Path, str], Classifier]] = {"forests": read_forests, "svm": read_machines}


@dataclass(frozen=True)
class StateModel:
    classifier: Classifier
    method: str
    roles: tuple[str, ...]
    """The channels that it was trained on, sorted."""
    volume: bool
    sensor: str | None
    labelled: dict[str, int]
    """How many cells of each class it was trained on."""

    def check(self, roles: list[str], volume: bool, sensor: str | None) -> None:
        """Refuse images unlike those it learned from. Further channels do no harm."""
        again = "Train a model on such images with `cyclometry train states`, or leave out --state-model."
        if not set(self.roles) <= set(roles):
            raise SettingsError(
                f"The state model was trained on the channels {', '.join(self.roles)}, and these images have "
                f"{', '.join(roles) or 'none that cyclometry measured'}.\n{again}"
            )
        if volume != self.volume:
            trained, given = ("volumes", "2D") if self.volume else ("2D images", "volumes")
            raise SettingsError(
                f"The state model was trained on {trained}, and these images are {given}.\n{again}"
            )
        if self.sensor and (sensor == "sa") != (self.sensor == "sa"):
            raise SettingsError(
                f"The state model was trained on the FUCCI sensor {self.sensor}, and the colours of {sensor} "
                f"mean other phases.\n{again}"
            )


def write_state_model(path: Path, model: StateModel) -> None:
    about = {name: getattr(model, name) for name in ("method", "roles", "volume", "sensor", "labelled")}
    WRITERS[model.method](path, model.classifier, KIND, about)


def read_state_model(path: Path) -> StateModel:
    header, _ = read_model(path, KIND)
    try:
        about = header["about"]
        return StateModel(
            READERS[about["method"]](path, KIND),
            about["method"],
            tuple(map(str, about["roles"])),
            bool(about["volume"]),
            about["sensor"],
            dict(about["labelled"]),
        )
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} does not say what it was trained on, or by a method that this cyclometry lacks. "
            "Train it again with `cyclometry train states`."
        ) from error
