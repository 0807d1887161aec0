"""Days, weeks and months."""

import numpy as np
import pandas as pd

DAYS = {"day": 1.0, "week": 7.0, "month": 365.25 / 12}
YEAR = {"day": 364, "week": 52, "month": 12}  # periods back to the same one a year ago


def per_year(frequency: str) -> float:
    return 365.25 / DAYS[frequency]


def from_weeks(weeks: float, frequency: str) -> int:
    """The whole number of periods, at least one, that is nearest to so many weeks."""
    return max(1, round(7 * weeks / DAYS[frequency]))


def shift(date: pd.Timestamp, periods: int, frequency: str) -> pd.Timestamp:
    if frequency != "month":
        return date + pd.Timedelta(days=periods * DAYS[frequency])
    if date.is_month_end:
        return date + pd.offsets.MonthEnd(periods)
    return date + pd.DateOffset(months=periods)


def following(date: pd.Timestamp, periods: int, frequency: str) -> pd.DatetimeIndex:
    return pd.DatetimeIndex([shift(date, i + 1, frequency) for i in range(periods)])


def bounds(
    dates: pd.DatetimeIndex, frequency: str, dates_mark: str
) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
    """The first and the last day of each period."""
    if frequency == "month":
        months = dates.to_period("M")
        return months.start_time, months.end_time.normalize()
    length = pd.Timedelta(days=DAYS[frequency] - 1)
    return (dates - length, dates) if dates_mark == "end" else (dates, dates + length)


def max_harmonics(periods: int, frequency: str) -> int:
    """How many harmonics of a year the data can hold: none with under 21 months of history."""
    return 0 if periods < 1.75 * per_year(frequency) else min(26, int(per_year(frequency) / 2))


def looks_partial(values: np.ndarray, frequency: str) -> bool:
    """Whether the last value drops unusually far, and did not a year earlier."""
    changes = np.diff(np.log(np.maximum(values, 1e-3 * values.mean())))
    usual = 1.4826 * np.median(np.abs(changes - np.median(changes)))
    year = round(per_year(frequency))
    seasonal = changes[-year - 2 : -year + 1].min() if len(changes) > year + 1 else 0.0
    return bool(changes[-1] < min(-0.1, -3 * usual, 1.5 * seasonal))
