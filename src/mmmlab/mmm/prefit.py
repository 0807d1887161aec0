"""A quick linear fit that finds sharp yearly peaks and outliers before Stan starts."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from mmmlab import periods
from mmmlab.mmm import calendar
from mmmlab.mmm.data import Data

# The linear fit.
TINY = 1e-9  # keeps a perfect fit from dividing by zero
RIDGE = 0.1  # small beside any column, yet enough to solve for columns that repeat each other
TREND_WAVES_A_YEAR, EXTRA_TREND_WAVES = 2, 3  # half-waves: the quickest takes about a year
MAX_TREND_WAVES = 30  # bounds the cost on decades of data
HARMONICS = 3  # a smooth season; anything sharper is left to be found as a peak
MAD_TO_SD = 1.4826  # a normal law's sd over its median absolute deviation
MIN_FREEDOM = 0.1  # a period with less is all but fitted exactly, and says nothing of the noise
SPIKE = 2  # sds: the most that one period may pull on the fit, or count towards a peak
WILD = 3  # sds: the most that one period may count towards the noise's size
CALMING_ROUNDS = 6  # each takes away most of the pull that a spike has left

# Yearly peaks.
MAX_PEAKS = 20  # each is one more column for Stan
PERIODS_PER_PEAK = 8  # so that most of a short history stays ordinary
PEAK_DAYS = {"day": [1, 7, 14, 28], "week": [1, 8, 15, 22, 29], "month": [1]}
PEAK_THRESHOLD = 3.5  # standard errors: noise passes it once in about 2,000 windows
WIDE_THRESHOLD = 5.5  # higher, because noise that lingers makes a wide window stand out
CLEAR_PEAK = 5  # standard errors: past doubt, so the days beside it are likely to differ too
SHOULDER_THRESHOLD = 2.5  # for those days, which are few, and so need less proof
SHOULDER_REACH, SHOULDER_WIDTH = 14, 7  # days: a shoulder is near its peak, and short
MIN_NOVELTY = 0.2  # a window with less outside the other columns is already in the fit
NOVELTY_FLOOR = 0.3  # keeps a window that is mostly in the fit from scoring high on scraps
MIN_REPEAT = 0.6  # the other years' height over the mean height: lower marks a one-off
MIN_HEIGHT = 1.2  # sds, with spikes cut to SPIKE: most of a window has to be raised to reach it

# Outliers.
MIN_OUTLIER_ROOM, MAX_OUTLIER_ROOM = 2, 20  # a short file may have some; each is a column for Stan
PERIODS_PER_OUTLIER = 20  # more than one in twenty is how the business behaves, and no accident
FALSE_ALARMS = 0.02  # expected in each tail of a file with normal noise, whatever its length
MAX_COLUMNS = 0.7  # per period: with more, the residuals are too few to judge by
LOG_FLOOR = 1e-3  # of mean sales: gives zero sales a logarithm
SET_ASIDE = 100.0  # an indicator so large that RIDGE leaves nothing of its period's residual
FULL_LEVERAGE = 1.001  # just above 1, so that a period that is set aside scores zero


def max_outliers(data: Data) -> int:
    return min(MAX_OUTLIER_ROOM, max(MIN_OUTLIER_ROOM, len(data.sales) // PERIODS_PER_OUTLIER))


def projection(columns: np.ndarray) -> np.ndarray:
    """Q such that Q Q' y is a lightly penalised least-squares fit."""
    penalty = RIDGE * np.eye(columns.shape[1])
    return np.linalg.qr(np.vstack([columns, penalty]))[0][: len(columns)]


def _leverage(q: np.ndarray) -> np.ndarray:
    """How far each period's fitted value follows its own sales, from 0 to 1."""
    return (q**2).sum(axis=1)


def _residuals(q: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    """The residuals from a projection, and their robust sd allowing for leverage."""
    centred = y - y.mean()
    residual = centred - q @ (q.T @ centred)
    freedom = 1 - _leverage(q)
    telling = freedom >= min(MIN_FREEDOM, freedom.max())
    sd = MAD_TO_SD * np.median(np.abs(residual / np.sqrt(freedom))[telling])
    return residual, max(float(sd), TINY)


def _calm_residuals(q: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    """Residuals from a fit that spikes cannot drag along, and their ordinary size."""
    calm = y
    for _ in range(CALMING_ROUNDS):
        residual, sd = _residuals(q, calm)
        residual = residual + y - calm
        calm = y - residual + residual.clip(-SPIKE * sd, SPIKE * sd)
    return residual, max(sd, float(residual.clip(-WILD * sd, WILD * sd).std()))


def _baseline(data: Data, known: calendar.Calendar) -> np.ndarray:
    """Columns for a smooth trend and season, the controls, and the calendar so far."""
    count = len(data.sales)
    years = count / periods.per_year(data.frequency)
    time = np.arange(count) / count
    waves = min(int(TREND_WAVES_A_YEAR * years) + EXTRA_TREND_WAVES, MAX_TREND_WAVES)
    trend = np.cos(np.pi * np.outer(time, np.arange(waves)))
    harmonics = min(HARMONICS, periods.max_harmonics(count, data.frequency))
    angle = 2 * np.pi * years * np.outer(time, np.arange(1, harmonics + 1))
    controls = (data.controls - data.controls.mean()) / data.controls.std()
    fixed = known.columns(data, data.dates)
    return np.column_stack([trend, np.cos(angle), np.sin(angle), controls, fixed])


def _scores(
    y: np.ndarray, others: np.ndarray, windows: np.ndarray, years: np.ndarray
) -> np.ndarray:
    """By how many standard errors each window stands out; 0 unless it does so like a yearly peak.

    `windows` is period × window and `years` is year × period, both of zeros and ones.
    """
    q = projection(others)
    residual, sd = _calm_residuals(q, y)
    yearly, yearly_counts = (years * residual) @ windows, years @ windows
    counts = np.maximum(yearly_counts.sum(axis=0), 1)
    total = np.abs(yearly.sum(axis=0))
    novel = counts - ((q.T @ windows) ** 2).sum(axis=0)
    score = total / sd / np.sqrt(np.maximum(novel, NOVELTY_FLOOR * counts))

    # A one-off is no yearly peak: it has to stand out without its largest year, too.
    yearly *= np.sign(yearly.sum(axis=0))
    largest = yearly.argmax(axis=0), np.arange(windows.shape[1])
    repeats = total - yearly[largest] > MIN_REPEAT * total * (1 - yearly_counts[largest] / counts)
    # And a window has to be raised throughout, not by a spike or two inside it.
    raised = np.abs(residual.clip(-SPIKE * sd, SPIKE * sd) @ windows) > MIN_HEIGHT * sd * counts
    is_new = novel > MIN_NOVELTY * counts
    return np.where(repeats & raised & is_new, score, 0)


def _peaks(data: Data, y: np.ndarray, others: np.ndarray, room: int) -> list[calendar.Peak]:
    """Add yearly windows, best first, while one stands out in the same way in every year."""
    peaks = [(day, width) for width in PEAK_DAYS[data.frequency] for day in range(1, 366)]
    start, width = np.array(peaks).T
    windows = calendar.peak_columns(data, data.dates, peaks)
    year = (np.arange(len(y)) / periods.per_year(data.frequency)).astype(int)
    years = np.eye(year[-1] + 1)[year].T
    threshold = np.where(width > 1, WIDE_THRESHOLD, PEAK_THRESHOLD)
    eligible = np.count_nonzero(years @ windows, axis=0) > 1  # seen in more than one year

    found: list[calendar.Peak] = []
    while len(found) < room:
        score = _scores(y, others, windows, years)
        passes = eligible & (score > threshold)
        if not passes.any():
            break
        # Windows that touch the same periods tie. The middle one best fits the years to come.
        tied = np.flatnonzero(passes & np.isclose(score, score[passes].max()))
        best = tied[len(tied) // 2]
        found.append(peaks[best])
        others = np.column_stack([others, windows[:, best]])
        eligible[tied] = False
        if score[best] > CLEAR_PEAK:
            days_in = (start - start[best] + SHOULDER_REACH) % 365
            beside = days_in < width[best] + 2 * SHOULDER_REACH
            threshold[beside & (width <= SHOULDER_WIDTH)] = SHOULDER_THRESHOLD
    return found


def _outliers(data: Data, others: np.ndarray, rows: list[int]) -> list[int]:
    """Add periods that are far out whether sales are additive or multiplicative."""
    sales = data.sales.to_numpy() / data.sales.mean()
    scales = [sales, np.log(np.maximum(sales, LOG_FLOOR))]
    threshold = -ndtri(FALSE_ALARMS / len(sales))
    while len(rows) < max_outliers(data) and others.shape[1] < MAX_COLUMNS * len(sales):
        indicators = np.equal.outer(np.arange(len(sales)), rows)
        q = projection(np.column_stack([others, SET_ASIDE * indicators]))
        fits = [_residuals(q, y) for y in scales]
        distance = np.min([abs(residual) / sd for residual, sd in fits], axis=0)
        distance /= np.sqrt(FULL_LEVERAGE - _leverage(q))
        if distance.max() < threshold:
            break
        rows = [*rows, int(distance.argmax())]
    return sorted(rows)


def find(data: Data, responses: np.ndarray) -> calendar.Calendar:
    """The calendar for a data set. `responses` are rough guesses at the channels' effects."""
    found, sales = calendar.regular(data), data.sales.to_numpy()
    if periods.max_harmonics(len(sales), data.frequency):
        y = np.sqrt(sales / sales.mean())  # halfway between additive and multiplicative
        room = min(MAX_PEAKS, len(sales) // PERIODS_PER_PEAK)
        # First with no media, so that a peak cannot hide behind the advertising beside it.
        for media in [responses[:, :0], responses]:
            others = np.column_stack([_baseline(data, found), media])
            more = _peaks(data, y, others, room - len(found.peaks))
            found = replace(found, peaks=(*found.peaks, *more))
    zeros = np.flatnonzero(sales == 0).tolist()
    rows = zeros if len(zeros) <= max_outliers(data) else []
    if periods.looks_partial(sales, data.frequency):
        rows = list({*rows, len(sales) - 1})
    rows = _outliers(data, np.column_stack([_baseline(data, found), responses]), rows)
    return replace(found, outliers=tuple(data.dates[rows].strftime("%Y-%m-%d")))
