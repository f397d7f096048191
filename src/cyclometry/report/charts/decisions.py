"""The way from objects to calls, with the number that took each branch."""

from collections.abc import Iterator

import numpy as np

from cyclometry.report.canvas import Canvas
from cyclometry.report.figure import Figure
from cyclometry.report.palette import INK, MUTED, colour_of
from cyclometry.report.view import View
from cyclometry.report.wording import percent

_LINE, _INDENT, _TWIG = 21, 22, "#c3cad1"
_REMARK_AT, _COUNT_AT, _BAR_AT, _BAR = 124, 600, 670, 200
_MOST_REASONS = 8


class Tree:
    """An indented tree, with a count and a bar on each line."""

    def __init__(self, total: int) -> None:
        self.canvas, self._total = Canvas(), max(total, 1)
        self._y = _LINE / 2
        self._last_at: dict[int, float] = {}

    def branch(
        self, depth: int, words: str, count: int, colour: str = _TWIG, bold: bool = False, **cells: str
    ) -> None:
        canvas, x, y = self.canvas, depth * _INDENT, self._y
        if depth:
            above = self._last_at[depth - 1] + 8
            canvas.box(_TWIG, x - _INDENT + 6, above, 1, y - above)
            canvas.box(_TWIG, x - _INDENT + 6, y, _INDENT - 11, 1)
        ink = INK if bold else MUTED
        canvas.words(words, x, y, colour=ink, bold=bold, limit=_COUNT_AT - 70 - x)
        canvas.words(f"{count:,}", _COUNT_AT, y, "right", ink, bold)
        canvas.words(percent(count / self._total, 1), _BAR_AT - 12, y, "right", MUTED)
        height = 12 if bold else 6
        canvas.box(colour, _BAR_AT, y - height / 2, max(1.5, _BAR * count / self._total), height, **cells)
        self._last_at[depth] = y
        self._y += _LINE

    def remark(self, words: str) -> None:
        """Beside the last branch."""
        self.canvas.words(words, _REMARK_AT, self._y - _LINE, colour=MUTED, limit=_COUNT_AT - 70 - _REMARK_AT)

    def figure(self, name: str, title: str, caption: str) -> Figure:
        return Figure(name, title, caption, self.canvas.chart(_BAR_AT + _BAR, self._y - _LINE / 2))


def decision_tree(view: View) -> Iterator[Figure]:
    if view.cells.empty:
        return
    phase, reason, excluded = (view.cells[name].cat for name in ("phase", "reason", "excluded"))
    left_out = np.bincount(excluded.codes.to_numpy() + 1, minlength=len(excluded.categories) + 1)[1:]
    slots = phase.codes.to_numpy().astype(np.intp) * len(reason.categories) + reason.codes.to_numpy()
    counts = np.bincount(slots[view.counted], minlength=len(phase.categories) * len(reason.categories))
    counts = counts.reshape(len(phase.categories), -1)

    tree = Tree(len(view.cells))
    tree.branch(0, "Nuclei and chromatin masses", len(view.cells), bold=True)
    if left_out.any():
        tree.branch(1, "Left out", left_out.sum(), bold=True)
        for why in np.flatnonzero(left_out):
            tree.branch(2, excluded.categories[why], left_out[why])
    if joined := len(view.cells) - left_out.sum() - counts.sum():
        tree.branch(1, "Further masses of a counted cell", joined, bold=True)
    tree.branch(1, "Cells counted", counts.sum(), bold=True)
    for name, by_reason in zip(phase.categories, counts, strict=True):
        if by_reason.any():
            order = np.argsort(-by_reason, kind="stable")[: np.count_nonzero(by_reason)]
            tree.branch(2, name, by_reason.sum(), colour_of(name), bold=True, phase=name)
            if len(order) == 1:
                tree.remark(reason.categories[order[0]])
                continue
            for place in order[:_MOST_REASONS]:
                tree.branch(3, reason.categories[place], by_reason[place], colour_of(name), phase=name)
            if len(rest := order[_MOST_REASONS:]):
                tree.branch(3, "other reasons", by_reason[rest].sum(), colour_of(name), phase=name)
    yield tree.figure(
        "decisions", "Why each cell was called as it was", "All samples together, as shares of all objects."
    )
