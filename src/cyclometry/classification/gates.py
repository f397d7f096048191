"""Every threshold, where it applies and how it was found; and what the user wants otherwise."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import median

from cyclometry.errors import SettingsError

EVERYWHERE = "all"

GateValues = Mapping[str, Mapping[str, float]]
"""Values by scope, then by the gate's name."""


@dataclass(frozen=True)
class Gate:
    """One threshold, as it was applied."""

    name: str
    scope: str
    """A sample, a batch (one cell line on one plate), or `all`."""
    value: float
    unit: str
    how: str
    portable: bool = False
    """Whether the value means the same at another exposure, so that another experiment can hold it."""


@dataclass(frozen=True)
class Overrides:
    """The user's own gates and exclusions, and the gates held from another experiment."""

    gates: GateValues = field(default_factory=dict)
    held: GateValues = field(default_factory=dict)
    exclude_samples: tuple[str, ...] = ()
    exclude_fields: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    reasons: Mapping[str, str] = field(default_factory=dict)
    """Why a sample or field is excluded, by its name, where the user has said."""


class GateBook:
    """Settles each gate between the data and the user, and keeps the record."""

    def __init__(self, overrides: Overrides) -> None:
        self._overrides = overrides
        self._asked: set[tuple[str, str]] = set()
        self.gates: list[Gate] = []

    def set_by_user(self, name: str, *scopes: str) -> float | None:
        """The user's value in the first of `scopes` that has one, or else the one for everywhere."""
        self._asked.update((scope, name) for scope in (*scopes, EVERYWHERE))
        for scope in (*scopes, EVERYWHERE):
            if name in self._overrides.gates.get(scope, {}):
                return float(self._overrides.gates[scope][name])
        return None

    def settle(
        self,
        name: str,
        scope: str,
        found: float,
        *,
        unit: str,
        how: str,
        portable: bool = False,
        within: str = EVERYWHERE,
    ) -> float:
        """Record a gate and give the value to apply: the user's, else a held one, else `found`.

        `within` names the wider scope (a sample's batch) whose override applies here too.
        """
        value = self.set_by_user(name, scope, within)
        if value is not None:
            how = "set by the user"
        elif portable and (value := self._held(name, scope)) is not None:
            how = "held from another experiment"
        else:
            value = found
        # What is applied is what is written, so a gate copied from the file changes no call.
        value = float(f"{value:.7g}")
        self.gates.append(Gate(name, scope, value, unit, how, portable))
        return value

    def _held(self, name: str, scope: str) -> float | None:
        values = {where: gates[name] for where, gates in self._overrides.held.items() if name in gates}
        return values.get(scope, median(values.values())) if values else None

    def refuse_unused(self) -> None:
        """A mistyped override would otherwise leave the user believing that it had been applied."""
        names = sorted({name for _, name in self._asked})
        for scope, gates in self._overrides.gates.items():
            for name in gates:
                if name not in names:
                    raise SettingsError(
                        f"A gate {name!r} is set, but this experiment has none of that name.\n"
                        f"Its gates are: {', '.join(names) or 'none'}."
                    )
                if (scope, name) not in self._asked:
                    places = sorted(where for where, asked in self._asked if asked == name)
                    raise SettingsError(
                        f"The gate {name!r} is set for {scope!r}, where it does not apply.\n"
                        f"Set it directly under [set], or for one of: {', '.join(places[-8:])}."
                    )
