"""Differences between groups and slopes over time, allowing for blocks such as plates or positions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cyclometry.statistics.dunnett import Numbers

Codes = NDArray[np.intp]

_SCATTERS_BELOW_P = 0.02


@dataclass(frozen=True)
class Contrasts:
    """Each group after the first, against the first."""

    differences: Numbers
    """NaN for a group that has no values, or shares no block with the first."""
    covariance: Numbers
    """Of the differences, in residual variances."""
    sizes: Codes
    """Of all groups."""
    variance: float
    df: int
    squares: Numbers
    """The sum of each group's squared residuals."""

    @property
    def errors(self) -> Numbers:
        return np.asarray(np.sqrt(self.variance * self.covariance.diagonal()))

    def cautious_errors(self) -> Numbers:
        """A group that scatters plainly more than the rest (F-test) may not borrow their precision."""
        if not self.variance > 0:
            return self.errors
        from scipy.special import fdtrc

        own_df = np.maximum(self.sizes - 1, 0)
        own_df = own_df * self.df / own_df.sum()
        other_df = self.df - own_df
        with np.errstate(divide="ignore", invalid="ignore"):
            own = self.squares / own_df
            ratio = own * other_df / (self.squares.sum() - self.squares)
        noisy = fdtrc(own_df, other_df, ratio) < _SCATTERS_BELOW_P
        if not noisy.any() or not own_df[~noisy].any():
            return self.errors
        rest = self.squares[~noisy].sum() / own_df[~noisy].sum()
        excess = np.where(noisy, own - rest, 0) / np.maximum(self.sizes, 1)
        alone = np.sqrt(rest * self.covariance.diagonal() + excess[0] + excess[1:])
        return np.asarray(np.fmax(self.errors, alone))

    def loadings(self, chosen: NDArray[np.bool_]) -> Numbers:
        """Dunnett's loadings: exact where blocks hold the groups in proportion, and cautious elsewhere."""
        sizes = self.sizes[1:][chosen]
        plain = np.sqrt(sizes / (sizes + self.sizes[0]))
        covariance = self.covariance[np.ix_(chosen, chosen)]
        scale = np.sqrt(covariance.diagonal()) * plain
        return np.asarray(plain * np.sqrt(np.clip((covariance / np.outer(scale, scale)).min(), 0, 1)))


@dataclass(frozen=True)
class Slope:
    slope: float
    error: float
    df: int

    def p_falling(self) -> float:
        return t_below(self.slope / self.error, self.df) if self.error > 0 else np.nan


def means_by(codes: Codes, values: Numbers, count: int = 0) -> Numbers:
    """NaN for a code without values."""
    sizes = np.bincount(codes, minlength=count)
    return np.asarray(np.bincount(codes, values, count) / np.where(sizes > 0, sizes, np.nan))


def contrast(values: Numbers, groups: Codes, count: int, blocks: Codes | None = None) -> Contrasts:
    """Least squares of `values` on `count` groups, numbered from 0, and on blocks."""
    sizes = np.bincount(groups, minlength=count)
    inverse = 1 / np.where(sizes > 0, sizes, np.nan)
    means = means_by(groups, values, count)
    differences, residuals = means[1:] - means[0], values - means[groups]
    covariance = inverse[0] + np.diag(inverse[1:])
    df = len(values) - np.count_nonzero(sizes)
    if blocks is not None:
        members = (blocks[:, None] == np.unique(blocks)).astype(float)
        shares = np.zeros((count, members.shape[1]))
        np.add.at(shares, groups, members * inverse[groups, None])
        within, imbalance = members - shares[groups], shares[1:] - shares[0]
        strengths, directions = np.linalg.eigh(within.T @ within)
        known = strengths > 1e-8
        solver = directions[:, known] / strengths[known] @ directions[:, known].T
        effects = solver @ within.T @ residuals
        confounded = np.abs(imbalance @ directions[:, ~known]).sum(axis=1) > 1e-6
        differences = np.where(confounded, np.nan, differences - imbalance @ effects)
        residuals = residuals - within @ effects
        covariance = covariance + imbalance @ solver @ imbalance.T
        df -= np.count_nonzero(known)
    variance = float(residuals @ residuals / df) if df > 0 else np.nan
    squares = np.bincount(groups, residuals**2, count).astype(float)
    return Contrasts(differences, covariance, sizes, variance, int(df), squares)


def fit_slope(times: Numbers, values: Numbers, blocks: Codes) -> Slope:
    """One slope, with an intercept for each block."""
    times, values = (each - means_by(blocks, each)[blocks] for each in (times, values))
    df, spread = len(times) - len(np.unique(blocks)) - 1, float(times @ times)
    if df < 1 or spread == 0:
        return Slope(np.nan, np.nan, 0)
    slope = float(times @ values / spread)
    return Slope(slope, float(np.sqrt(((values - slope * times) ** 2).sum() / df / spread)), df)


def t_below(t: float, df: int) -> float:
    from scipy.special import stdtr

    return float(stdtr(df, t))


def t_reach(df: int) -> float:
    """How many standard errors a 95% interval reaches to either side."""
    from scipy.special import stdtrit

    return float(stdtrit(df, 0.975))
