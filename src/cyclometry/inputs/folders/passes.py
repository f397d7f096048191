"""One field that a microscope took in two passes and saved as two files, whatever those are called."""

from collections.abc import Mapping
from os.path import commonprefix

from cyclometry.inputs.channel_names import role_named
from cyclometry.inputs.field import Field
from cyclometry.inputs.wells import natural_key
from cyclometry.vocabulary import CHROMATIN_ROLES


def pair_passes(headers: Mapping[str, Field]) -> dict[str, tuple[str, str]]:
    """By the start that their names share, the file with the nuclei and the file with the markers.

    The files' own channel names must say which is which, and every file must have exactly one partner.
    """
    nuclear, markers = [], []
    for name in sorted(headers, key=natural_key):
        labels = [*headers[name].channels, *headers[name].dyes]
        roles = set(filter(None, map(role_named, labels)))
        if roles.intersection(CHROMATIN_ROLES):
            nuclear.append(name)
        elif roles or any("fucci" in label.lower() for label in labels):
            markers.append(name)
    if len(nuclear) != len(markers):
        return {}

    pairs = {}
    for first, second in zip(nuclear, markers, strict=True):
        shared = commonprefix([first, second])  # noqa: RUF071 (names, not paths)
        is_unique = sum(name.startswith(shared) for name in (*nuclear, *markers)) == 2
        one, other = headers[first], headers[second]
        alike = (one.shape[1:], one.spacing_um) == (other.shape[1:], other.spacing_um)
        if not (shared.rpartition("/")[2] and is_unique and alike):
            return {}
        pairs[shared] = (first, second)
    return pairs
