"""Which masses lie close enough to belong to one cell."""

from dataclasses import dataclass

import numpy as np

from cyclometry.image import Mask, Values
from cyclometry.kernels.neighbourhood import Indices

NEIGHBOURS = 6


@dataclass(frozen=True)
class Neighbours:
    """Each mass with each of its nearest, as rows of the table of masses."""

    own: Indices
    other: Indices
    distance_um: Values
    """Between the centres."""
    gap_um: Values
    """Between the ellipsoids that fit the two; below zero where they press together."""


def find_neighbours(centres_um: Values, covariances_um2: Values, flat: bool) -> Neighbours:
    from scipy.spatial import KDTree

    count = len(centres_um)
    nearest = min(NEIGHBOURS, max(count - 1, 0))
    own = np.repeat(np.arange(count), nearest)
    other = (
        np.asarray(KDTree(centres_um).query(centres_um, range(2, nearest + 2))[1]).ravel() if nearest else own
    )
    own, other = own[own != other], other[own != other]
    lines = centres_um[other] - centres_um[own]
    distance = np.linalg.norm(lines, axis=1)
    lines /= np.maximum(distance, 1e-9)[:, None]
    radii = [
        np.sqrt((4 if flat else 5) * np.abs(np.einsum("ni,nij,nj->n", lines, covariances_um2[rows], lines)))
        for rows in (own, other)
    ]
    return Neighbours(own, other, distance, distance - radii[0] - radii[1])


def best_choice(own: Indices, merit: Values, allowed: Mask) -> Indices:
    """For each mass that has an allowed pair, the place of its best one."""
    places = np.flatnonzero(allowed)
    places = places[np.lexsort((-merit[places], own[places]))]
    return places[np.diff(own[places], prepend=-1) > 0]


def connect(count: int, one: Indices, other: Indices) -> Indices:
    """A number for each mass, shared by all that a chain of these links joins."""
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(one)), (one, other)), shape=(count, count))
    return np.asarray(csgraph.connected_components(links, directed=False)[1], np.int64)


def leaders(group: Indices, weight: Values) -> Indices:
    """For each mass, the row of the heaviest in its group."""
    chosen = best_choice(group, np.nan_to_num(weight), np.ones(len(group), bool))
    return chosen[np.searchsorted(group[chosen], group)]
