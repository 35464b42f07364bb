"""Fit the daily traffic profile to two Milan series, and print it as a scenario's TOML.

    python -m benchmarks.fit_daily BUSINESS.csv RESIDENTIAL.csv

Each file has a `time` column in UTC, every ten minutes, and an `internet` column.
"""

import sys

import numpy as np
import pandas as pd

from hcnlib.models.traffic import harmonics

HARMONICS, LAG, STEP_S = 3, 6, 600


def fit(path: str) -> tuple[np.ndarray, np.ndarray]:
    """Least squares on the logarithm, over working days before the Christmas holidays."""
    series = pd.read_csv(path)
    time = pd.to_datetime(series["time"], utc=True).dt.tz_convert("Europe/Rome")
    working = (time.dt.day_of_week < 5) & (time >= "2013-11-04") & (time < "2013-12-21")
    hour = (time.dt.hour + time.dt.minute / 60)[working].to_numpy()
    basis = np.c_[harmonics(hour, HARMONICS), np.ones(len(hour))]
    level = np.log(series["internet"][working].to_numpy())
    weights = np.linalg.lstsq(basis, level)[0]
    return weights[:-1], level - basis @ weights


if __name__ == "__main__":
    fits = dict(zip(("business", "residential"), map(fit, sys.argv[1:]), strict=True))
    noise = [residual for _, residual in fits.values()]
    kept = np.mean([np.corrcoef(r[LAG:], r[:-LAG])[0, 1] for r in noise])
    print(f"[traffic.daily]\nnoise_memory_s = {-LAG * STEP_S / np.log(kept):.0f}")
    print(f"noise_correlation = {np.corrcoef(noise)[0, 1]:.2f}")
    for area, (weights, residual) in fits.items():
        cos, sin = weights.round(3).reshape(2, -1).tolist()
        print(
            f"\n[traffic.daily.{area}]\ncos = {cos}\nsin = {sin}\nnoise_sd = {residual.std():.3f}"
        )
