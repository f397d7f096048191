"""From a network's maps to nuclei: the cells that flow to one place belong together."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from cyclometry.image import FloatImage, Labels, Mask, Values
from cyclometry.kernels.adjacency import shared_faces
from cyclometry.kernels.compiled import kernel
from cyclometry.segmentation.network_maps import WORKING_DIAMETER_PX, Maps

LEAST_PIXELS = 16
"""Anything smaller, at the working scale, is a speck."""

_MOST_STEPS = 60
_STEP_CELLS = 0.8
_STEP_PLANES = 0.5
_SINKS_PER_PLANE = 2
_FAINT_LOG_ODDS = -1.5
"""Cells down to here are followed, since a finer pixel in them may still be foreground."""


@dataclass(frozen=True)
class Candidates:
    """Groups of cells with a common centre. Each array is indexed by label, with background at zero."""

    labels: Labels
    pixels: Values
    presence: Values
    """The mean probability of foreground."""
    certainty: Values
    """From 0 to 1: how sure the network is both of the foreground and of the way to the centre."""
    diameter_px: Values
    """As the network judges it, which holds even for a nucleus that it cuts into pieces."""


def find_candidates(maps: Maps) -> Candidates:
    cells, ends, measures = _follow(maps.foreground, maps.direction)
    depth, height, width = maps.size.shape
    sinks = np.zeros((depth * _SINKS_PER_PLANE - 1, height, width), np.bool_)
    sinks.ravel()[ends] = True
    centres, count = ndimage.label(sinks, np.ones((3, 3, 3), np.bool_))
    owners = centres.ravel()[ends]
    labels = np.zeros(maps.size.shape, np.int32)
    labels.ravel()[cells] = owners

    pixels = np.bincount(owners, measures[:, 0], count + 1).astype(np.float64)

    def mean_of(values: FloatImage) -> Values:
        return np.bincount(owners, values * measures[:, 0], count + 1) / np.maximum(pixels, 1)

    diameter_px = WORKING_DIAMETER_PX * np.exp(mean_of(maps.size.ravel()[cells]))
    presence = measures[:, 1]
    return Candidates(labels, pixels, mean_of(presence), mean_of(presence * measures[:, 2]), diameter_px)


def draw_nuclei(maps: Maps, cell_labels: Labels, shape: tuple[int, ...]) -> Labels:
    """Outline the labelled cells on the image's own pixels, numbering the nuclei consecutively."""
    labels = np.zeros(shape, np.int32)
    contested = np.zeros(cell_labels.shape, np.bool_)
    contested.ravel()[np.concatenate(shared_faces(cell_labels))] = True
    _draw(maps.foreground, maps.direction, cell_labels, contested, labels)
    return labels


@kernel
def _between(position: float, length: int) -> tuple[int, int, float]:
    """The two samples around a position, and the weight of the second."""
    position = min(max(position, 0.0), length - 1.0)
    low = int(position)
    return low, min(low + 1, length - 1), position - low


@kernel
def _direction_at(direction: FloatImage, z: float, y: float, x: float) -> tuple[float, float, float]:
    z0, z1, wz = _between(z, direction.shape[0])
    y0, y1, wy = _between(y, direction.shape[1])
    x0, x1, wx = _between(x, direction.shape[2])
    dz = dy = dx = 0.0
    for plane, plane_weight in ((z0, 1 - wz), (z1, wz)):
        if plane_weight > 0:
            for row, row_weight in ((y0, 1 - wy), (y1, wy)):
                for column, column_weight in ((x0, 1 - wx), (x1, wx)):
                    weight = plane_weight * row_weight * column_weight
                    dz += weight * direction[plane, row, column, 0]
                    dy += weight * direction[plane, row, column, 1]
                    dx += weight * direction[plane, row, column, 2]
    return dz, dy, dx


@kernel
def _nearest(position: float, length: int) -> int:
    return min(max(int(position + 0.5), 0), length - 1)


@kernel
def _follow(
    foreground: FloatImage, direction: FloatImage
) -> tuple[NDArray[np.int64], NDArray[np.int64], FloatImage]:
    """For each cell near foreground: its flat index, that of its sink, and its pixels, presence and speed."""
    depth, height, width = direction.shape[:3]
    cells = np.empty(depth * height * width, np.int64)
    ends = np.empty(cells.size, np.int64)
    measures = np.empty((cells.size, 3), np.float32)
    known_ends = np.full((depth, height, width), -1, np.int64)
    count = 0
    for plane in range(depth):
        for row in range(height):
            for column in range(width):
                pixels, highest = 0, -np.inf
                for corner in range(4):
                    log_odds = foreground[plane, 2 * row + corner // 2, 2 * column + corner % 2]
                    pixels += log_odds > 0
                    highest = max(highest, log_odds)
                if highest <= _FAINT_LOG_ODDS:
                    continue
                z, y, x = float(plane), float(row), float(column)
                strength, end = 0.0, -1
                for step in range(_MOST_STEPS):
                    dz, dy, dx = _direction_at(direction, z, y, x)
                    speed = np.sqrt(dz * dz + dy * dy + dx * dx)
                    if step == 0:
                        strength = min(speed, 1.0)
                    if speed < 0.04:
                        break
                    z = min(max(z + _STEP_PLANES * dz, 0.0), depth - 1.0)
                    y = min(max(y + _STEP_CELLS * dy, 0.0), height - 1.0)
                    x = min(max(x + _STEP_CELLS * dx, 0.0), width - 1.0)
                    # Once clear of the border, a path shares the fate of the cell that it is in.
                    if step > 0:
                        end = known_ends[int(z + 0.5), int(y + 0.5), int(x + 0.5)]
                        if end >= 0:
                            break
                if end < 0:
                    end = (int(z * _SINKS_PER_PLANE + 0.5) * height + int(y + 0.5)) * width + int(x + 0.5)
                cells[count] = (plane * height + row) * width + column
                ends[count] = known_ends[plane, row, column] = end
                measures[count, 0] = pixels
                measures[count, 1] = 1 / (1 + np.exp(-highest))
                measures[count, 2] = strength
                count += 1
    return cells[:count], ends[:count], measures[:count]


@kernel
def _draw(
    foreground: FloatImage, direction: FloatImage, cell_labels: Labels, contested: Mask, labels: Labels
) -> None:
    depth, height, width = cell_labels.shape
    planes_per_z = depth / labels.shape[0]
    cells_per_y, cells_per_x = height / labels.shape[1], width / labels.shape[2]
    cell_columns = ((np.arange(labels.shape[2]) + 0.5) * cells_per_x).astype(np.uint32)
    numbers = np.zeros(cell_labels.max() + 1, np.int32)
    count = 0
    for plane in range(labels.shape[0]):
        z = (plane + 0.5) * planes_per_z - 0.5
        z0, z1, wz = _between(z, depth)
        for row in range(labels.shape[1]):
            y = (row + 0.5) * cells_per_y - 0.5
            y0, y1, wy = _between(2 * y + 0.5, 2 * height)
            cell_z, cell_y = _nearest(z, depth), _nearest(y, height)
            for column in range(labels.shape[2]):
                cell_x = cell_columns[column]
                owner = cell_labels[cell_z, cell_y, cell_x]
                if owner == 0:
                    continue
                x = (column + 0.5) * cells_per_x - 0.5
                x0, x1, wx = _between(2 * x + 0.5, 2 * width)
                log_odds = 0.0
                for k, z_weight in ((z0, 1 - wz), (z1, wz)):
                    upper = (1 - wx) * foreground[k, y0, x0] + wx * foreground[k, y0, x1]
                    lower = (1 - wx) * foreground[k, y1, x0] + wx * foreground[k, y1, x1]
                    log_odds += z_weight * ((1 - wy) * upper + wy * lower)
                if log_odds <= 0:
                    continue
                if contested[cell_z, cell_y, cell_x]:
                    # One step inwards settles which of two touching nuclei owns a pixel, finer than a cell.
                    dz, dy, dx = _direction_at(direction, z, y, x)
                    inner_z = _nearest(z + _STEP_PLANES * dz, depth)
                    inner = cell_labels[inner_z, _nearest(y + dy, height), _nearest(x + dx, width)]
                    owner = inner if inner else owner
                if numbers[owner] == 0:
                    count += 1
                    numbers[owner] = count
                labels[plane, row, column] = numbers[owner]
