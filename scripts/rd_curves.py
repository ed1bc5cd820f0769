"""Rate-distortion curves and the BD-rate between two of them, as `nvc eval` computes it."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from rd_results import Record
from scipy.interpolate import PchipInterpolator

MAX_DECIBELS = 99.9
MIN_POINTS = 4
MIN_OVERLAP = 0.75


class CurvePoint(NamedTuple):
    rate: float
    quality: float


class BdRate(NamedTuple):
    percent: float | None
    warning: str = ""


def curve_quality(value: float, metric: str) -> float:
    if "ssim" not in metric:
        return value
    return min(-10 * math.log10(1 - value), MAX_DECIBELS) if value < 1 else MAX_DECIBELS


def curve_points(points: Iterable[Record], metric: str, rate: str = "bpp") -> list[CurvePoint]:
    """By rising rate, without the points that lack either figure."""
    usable = (point for point in points if point.get(metric) is not None and point.get(rate))
    return sorted(CurvePoint(point[rate], curve_quality(point[metric], metric)) for point in usable)


def _cheapest_by_quality(curve: Sequence[CurvePoint]) -> list[CurvePoint]:
    rates = {quality: rate for rate, quality in sorted(curve, reverse=True)}
    return [CurvePoint(rates[quality], quality) for quality in sorted(rates)]


def _integrate_log_rate(curve: Sequence[CurvePoint], low: float, high: float) -> float:
    interpolant = PchipInterpolator([p.quality for p in curve], [math.log(p.rate) for p in curve])
    return float(interpolant.integrate(low, high))


def bd_rate(anchor: Sequence[CurvePoint], test: Sequence[CurvePoint]) -> BdRate:
    anchor, test = _cheapest_by_quality(anchor), _cheapest_by_quality(test)
    if min(len(anchor), len(test)) < MIN_POINTS:
        return BdRate(None, "a curve has fewer than four points")
    lowest, low = sorted((anchor[0].quality, test[0].quality))
    high, highest = sorted((anchor[-1].quality, test[-1].quality))
    if high <= low:
        return BdRate(None, "the curves do not overlap")
    gap = _integrate_log_rate(test, low, high) - _integrate_log_rate(anchor, low, high)
    percent = 100 * math.expm1(gap / (high - low))
    if any(b.rate < a.rate for curve in (anchor, test) for a, b in pairwise(curve)):
        return BdRate(percent, "a curve is not monotonic")
    overlap = (high - low) / (highest - lowest)
    if overlap < MIN_OVERLAP:
        return BdRate(percent, f"the curves share only {math.floor(100 * overlap)}% of their range")
    return BdRate(percent)
