"""What the baseline holds beyond a smooth curve: outliers, yearly peaks, shifts and shocks.

Each kind has many candidates. The best is scored by half its squared z, less the same of a
threshold that noise alone passes, anywhere in the file, only at the kind's rate of false alarms.
"""

import itertools
from dataclasses import dataclass, replace

import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtri

from mmmlab import periods
from mmmlab.mmm import calendar, design
from mmmlab.mmm.calendar import Calendar, Shock
from mmmlab.mmm.history import Data
from mmmlab.mmm.linear import Residual

FALSE_OUTLIERS, FALSE_PEAKS, FALSE_SHOCKS = 0.04, 0.01, 0.005  # expected in a file with none
MIN_PRECISION = 1.0  # a column whose weight is vaguer than all of sales is already in the fit

PEAK_DAYS = {"day": [1, 7, 14, 28], "week": [1, 8, 15, 22, 29], "month": [1]}
MAX_PEAKS, PERIODS_PER_PEAK = 20, 8  # each is a column for Stan; most periods stay ordinary
SHOULDER_DAYS, SHOULDER_Z = 14, 3.3  # the few days so near a peak need less proof
SUSPECT_Z = 3.0  # as does a peak that is plain to see until advertising is allowed to explain it

SHOCK_WEEKS = [1, 2, 3, 4, 6, 8, 10, 13, 16, 20, 26, 34, 43, 52]
RECOVERY_WEEKS = [0, 2, 6]  # half-lives
MIN_SHIFT_WEEKS = 4  # a shorter run at either end of the data is no evidence of a lasting change
MAX_SHOCKS = 6
# A budget cut: every channel that is on in this share of periods is under this share of its median.
ALWAYS_ON, CUT = 0.75, 0.5
MAX_CUTS = 2  # more are the business's ordinary rhythm
SLIPS = [(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)]  # in periods: its cause may start or end nearby
CUT_Z = 2.0  # such a cut often has a cause that lowers sales too, so its shock needs little proof


@dataclass(frozen=True)
class Proposal:
    merit: float  # above zero where it passes its threshold
    calendar: Calendar


def _z(precision: np.ndarray, pull: np.ndarray) -> np.ndarray:
    return pull / np.sqrt(precision.clip(0) + MIN_PRECISION)


def _threshold(false_alarms: float, tries: float) -> float:
    return -ndtri(false_alarms / (2 * tries))


def _merit(z: np.ndarray, threshold: float | np.ndarray) -> np.ndarray:
    return (z**2 - threshold**2) / 2


def _run_scores(left: Residual, start: np.ndarray, end: np.ndarray, decay: float) -> np.ndarray:
    """The z of columns that are 1 from `start` until before `end`, and then fade by `decay`.

    Running sums give each one's products without ever building it.
    """
    both, count = np.column_stack([left.unexplained, left.explained]), len(left.unexplained)
    sums = np.pad(both.cumsum(axis=0), [(1, 0), (0, 0)])
    tails = np.pad(lfilter([decay], [1, -decay], both[::-1], axis=0)[::-1], [(0, 1), (0, 0)])
    products = (sums + tails)[end] - sums[start]
    onset = np.where(start == 0, 1 - left.rho**2, 1)
    fading = (decay - left.rho) ** 2 * (1 - decay ** (2 * (count - end))) / (1 - decay**2)
    size = (onset + (end - start - 1) * (1 - left.rho) ** 2 + fading) / left.noise_sd**2
    return _z(size - (products[:, 1:] ** 2).sum(axis=1), products[:, 0])


def budget_cuts(data: Data) -> tuple[Shock, ...]:
    """The rare stretches in which all steady advertising was cut, as it is in a lockdown."""
    steady = data.spend.loc[:, (data.spend > 0).mean() >= ALWAYS_ON]
    if steady.empty:
        return ()
    is_cut, runs = (steady < CUT * steady.median()).all(axis=1).to_numpy(), []
    for cut, rows in itertools.groupby(range(len(is_cut)), is_cut.__getitem__):
        run = list(rows)
        if cut and len(run) >= max(2, periods.from_weeks(MIN_SHIFT_WEEKS, data.frequency)):
            runs.append((run[0], run[-1]))
    if len(runs) > MAX_CUTS:
        return ()
    days = data.dates.strftime("%Y-%m-%d")
    ends = [np.clip(np.add(run, slip), 0, len(days) - 1) for run in runs for slip in SLIPS]
    return tuple(dict.fromkeys(Shock(days[first], days[last], 0) for first, last in ends))


def _overlap(one: Shock, other: Shock) -> bool:
    """A shift counts only at its start."""
    return one.first <= (other.last or other.first) and other.first <= (one.last or one.first)


class Search:
    def __init__(self, data: Data) -> None:
        self._data, self._count = data, len(data.sales)
        self._days = list(data.dates.strftime("%Y-%m-%d"))
        self._peaks: list[calendar.Peak] = []
        if design.harmonics(data):
            self._find_windows()

    def _find_windows(self) -> None:
        """Each distinct set of periods that a yearly window touches in more than one year."""
        data = self._data
        peaks = [(day, width) for width in PEAK_DAYS[data.frequency] for day in range(1, 366)]
        windows = calendar.peak_columns(data, data.dates, peaks)
        alike: dict[bytes, list[int]] = {}
        for i, window in enumerate(windows.T):
            if (
                window.any()
                and np.ptp(np.flatnonzero(window)) > periods.per_year(data.frequency) / 2
            ):
                alike.setdefault(window.tobytes(), []).append(i)
        # Of windows that touch the same periods, the middle one best fits the years to come.
        chosen = [same[len(same) // 2] for same in alike.values()]
        self._peaks, self._windows = [peaks[i] for i in chosen], windows[:, chosen]

    def _outlier(self, left: Residual, found: Calendar) -> Proposal:
        start = np.arange(self._count)
        merit = _merit(
            _run_scores(left, start, start + 1, 0), _threshold(FALSE_OUTLIERS, self._count)
        )
        outliers = tuple(sorted({*found.outliers, self._days[merit.argmax()]}))
        return Proposal(merit.max(), replace(found, outliers=outliers))

    def _peak(self, left: Residual, found: Calendar, suspects: Calendar) -> Proposal:
        start, width = np.array(self._peaks).T
        threshold = np.full(len(start), _threshold(FALSE_PEAKS, len(start) / 2))  # they overlap
        for first, days in found.peaks:
            beside = (start - first + SHOULDER_DAYS) % 365 < days + 2 * SHOULDER_DAYS
            threshold[beside & (width <= 7)] = SHOULDER_Z
        threshold[[peak in suspects.peaks for peak in self._peaks]] = SUSPECT_Z
        merit = _merit(_z(*left.score(self._windows)), threshold)
        return Proposal(
            merit.max(), replace(found, peaks=(*found.peaks, self._peaks[merit.argmax()]))
        )

    def _shift(self, left: Residual, found: Calendar) -> Proposal:
        margin = max(2, periods.from_weeks(MIN_SHIFT_WEEKS, self._data.frequency))
        start = np.arange(
            min(margin, self._count // 2), max(self._count - margin, self._count // 2) + 1
        )
        z = _run_scores(left, start, np.full_like(start, self._count), 0)
        merit = _merit(z, _threshold(FALSE_SHOCKS, len(start)))
        shift = Shock(self._days[start[merit.argmax()]], None, 0)
        return Proposal(merit.max(), replace(found, shocks=(*found.shocks, shift)))

    def _shocks(self, left: Residual, found: Calendar) -> list[Proposal]:
        frequency, proposals = self._data.frequency, []
        lengths = np.unique([periods.from_weeks(weeks, frequency) for weeks in SHOCK_WEEKS])
        start, length = (x.ravel() for x in np.meshgrid(np.arange(self._count), lengths))
        for weeks in RECOVERY_WEEKS:
            usable = (start + length < self._count) & ((length > 1) | (weeks > 0))
            first, end = start[usable], (start + length)[usable]
            z = _run_scores(left, first, end, calendar.fading(weeks, frequency))
            merit = _merit(z, _threshold(FALSE_SHOCKS, len(first)))
            best = merit.argmax()
            shock = Shock(self._days[first[best]], self._days[end[best] - 1], weeks)
            proposals.append(Proposal(merit[best], replace(found, shocks=(*found.shocks, shock))))
        return proposals

    def _cut(self, left: Residual, found: Calendar, cut: Shock) -> Proposal:
        start, end = (np.array([self._days.index(day)]) for day in (cut.first, cut.last))
        z = _run_scores(left, start, end + 1, 0)
        shock = cut._replace(last=None) if cut.last == self._days[-1] else cut
        return Proposal(_merit(z, CUT_Z)[0], replace(found, shocks=(*found.shocks, shock)))

    def best(self, left: Residual, found: Calendar, suspects: Calendar) -> Proposal:
        """The calendar with the one more event that has the most merit, among kinds with room."""
        proposals = [Proposal(-np.inf, found)]
        if len(found.outliers) < calendar.max_outliers(self._data):
            proposals.append(self._outlier(left, found))
        if self._peaks and len(found.peaks) < min(MAX_PEAKS, self._count // PERIODS_PER_PEAK):
            proposals.append(self._peak(left, found, suspects))
        if len(found.shocks) < MAX_SHOCKS:
            proposals += [self._shift(left, found), *self._shocks(left, found)]
            for cut in suspects.shocks:
                if not any(_overlap(cut, other) for other in found.shocks):
                    proposals.append(self._cut(left, found, cut))
        proposals = [x for x in proposals if len(set(x.calendar.shocks)) == len(x.calendar.shocks)]
        return max(proposals, key=lambda proposal: proposal.merit)
