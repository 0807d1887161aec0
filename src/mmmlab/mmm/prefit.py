"""A quick linear fit that finds sharp yearly peaks and outliers before Stan starts."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from mmmlab import periods
from mmmlab.mmm import calendar
from mmmlab.mmm.data import Data

MAX_PEAKS = 20
PEAK_DAYS = {"day": [1, 7, 14, 28], "week": [1, 8, 15, 22, 29], "month": [1]}
PEAK_THRESHOLD, SHOULDER_THRESHOLD = 3.5, 2.5  # standard errors


def max_outliers(data: Data) -> int:
    return min(20, max(2, len(data.sales) // 20))


def projection(columns: np.ndarray) -> np.ndarray:
    """Q such that Q Q' y is a lightly penalised least-squares fit."""
    penalty = 0.1 * np.eye(columns.shape[1])
    return np.linalg.qr(np.vstack([columns, penalty]))[0][: len(columns)]


def _residuals(q: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    """The residuals from a projection, and their robust sd allowing for leverage."""
    residual = y - y.mean() - q @ (q.T @ (y - y.mean()))
    free = 1 - (q**2).sum(axis=1)
    sd = 1.4826 * np.median(np.abs(residual / np.sqrt(free))[free >= min(0.1, free.max())])
    return residual, max(float(sd), 1e-9)


def _smooth(data: Data, known: calendar.Calendar) -> np.ndarray:
    count = len(data.sales)
    years = count / periods.per_year(data.frequency)
    time = np.arange(count) / count
    trend = np.cos(np.pi * np.outer(time, np.arange(min(int(2 * years) + 3, 30))))
    harmonics = np.arange(1, 1 + min(3, periods.max_harmonics(count, data.frequency)))
    angle = 2 * np.pi * years * np.outer(time, harmonics)
    controls = (data.controls - data.controls.mean()) / data.controls.std()
    fixed = known.columns(data, data.dates)
    return np.column_stack([trend, np.cos(angle), np.sin(angle), controls, fixed])


def _calm_residuals(q: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    """Residuals from a fit that spikes cannot drag along, and their ordinary size."""
    calm = y
    for _ in range(6):
        residual, sd = _residuals(q, calm)
        residual = residual + y - calm
        calm = y - residual + residual.clip(-2 * sd, 2 * sd)
    return residual, max(sd, float(residual.clip(-3 * sd, 3 * sd).std()))


def _peaks(data: Data, y: np.ndarray, others: np.ndarray, room: int) -> list[calendar.Peak]:
    """Add yearly windows, best first, while one stands out in the same way in every year."""
    peaks = [(day, width) for width in PEAK_DAYS[data.frequency] for day in range(1, 366)]
    start, width = np.array(peaks).T
    candidates = calendar.peak_columns(data, data.dates, peaks)
    year = (np.arange(len(y)) / periods.per_year(data.frequency)).astype(int)
    years = np.eye(year[-1] + 1)[year].T
    yearly_counts = years @ candidates
    counts = np.maximum(yearly_counts.sum(axis=0), 1)
    # Noise that lingers makes a wide window stand out more easily.
    threshold = np.where(
        (yearly_counts > 0).sum(axis=0) > 1, PEAK_THRESHOLD + 2 * (width > 1), np.inf
    )
    found: list[calendar.Peak] = []
    while len(found) < room:
        q = projection(others)
        residual, sd = _calm_residuals(q, y)
        yearly = years * residual @ candidates
        total = np.abs(yearly.sum(axis=0))
        novel = counts - ((q.T @ candidates) ** 2).sum(axis=0)
        score = total / sd / np.sqrt(np.maximum(novel, 0.3 * counts))
        # A one-off is no yearly peak: it has to stand out without its largest year, too.
        yearly *= np.sign(yearly.sum(axis=0))
        largest = yearly.argmax(axis=0), np.arange(len(peaks))
        steady = total - yearly[largest] > 0.6 * total * (1 - yearly_counts[largest] / counts)
        # And a window has to be raised throughout, not by a spike or two inside it.
        steady &= np.abs(residual.clip(-2 * sd, 2 * sd) @ candidates) > 1.2 * sd * counts
        score *= steady & (score > threshold) & (novel > 0.2 * counts)
        if not score.any():
            break
        tied = np.flatnonzero(np.isclose(score, score.max()))
        best = tied[len(tied) // 2]
        found.append(peaks[best])
        others = np.column_stack([others, candidates[:, best]])
        if score[best] > 5:  # the shoulders of a clear peak need less proof
            beside = ((start - start[best] + 14) % 365 < width[best] + 28) & (width <= 7)
            threshold[beside & np.isfinite(threshold)] = SHOULDER_THRESHOLD
        threshold[tied] = np.inf
    return found


def _outliers(data: Data, others: np.ndarray, rows: list[int]) -> list[int]:
    """Add periods that are far out whether sales are additive or multiplicative."""
    sales = data.sales.to_numpy() / data.sales.mean()
    scales = [sales, np.log(np.maximum(sales, 1e-3))]
    threshold = -ndtri(0.02 / len(sales))
    while len(rows) < max_outliers(data) and others.shape[1] < 0.7 * len(sales):
        columns = np.column_stack([others, 100.0 * (np.arange(len(sales))[:, None] == rows)])
        q = projection(columns)
        z = np.min([abs(r) / sd for r, sd in (_residuals(q, y) for y in scales)], axis=0)
        z /= np.sqrt(1.001 - (q**2).sum(axis=1))
        if z.max() < threshold:
            break
        rows = [*rows, int(z.argmax())]
    return sorted(rows)


def find(data: Data, responses: np.ndarray) -> calendar.Calendar:
    """The calendar for a data set. `responses` are rough guesses at the channels' effects."""
    found, sales = calendar.regular(data), data.sales.to_numpy()
    if periods.max_harmonics(len(sales), data.frequency):
        y = np.sqrt(sales / sales.mean())
        # First with no media, so that a peak cannot hide behind the advertising beside it.
        for media in [responses[:, :0], responses]:
            others = np.column_stack([_smooth(data, found), media])
            more = _peaks(data, y, others, min(MAX_PEAKS, len(y) // 8) - len(found.peaks))
            found = replace(found, peaks=(*found.peaks, *more))
    zeros = np.flatnonzero(sales == 0).tolist()
    rows = zeros if len(zeros) <= max_outliers(data) else []
    if periods.looks_partial(sales, data.frequency):
        rows = list({*rows, len(sales) - 1})
    rows = _outliers(data, np.column_stack([_smooth(data, found), responses]), rows)
    return replace(found, outliers=tuple(data.dates[rows].strftime("%Y-%m-%d")))
