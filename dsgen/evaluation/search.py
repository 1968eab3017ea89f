"""The search for the reading and the preprocessing that give the best accuracy.

A wrong colour order can hide the right range, and the other way round. So one half of the pictures
tries every range in one order, and the other half in the other. Only the best meet all pictures.
No picture is run more than ten times.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from dsgen.evaluation.metrics import Accuracy
from dsgen.families.first_layers import RANGES
from dsgen.options import Color, Resize
from dsgen.plan.spec import Normalisation, Preprocessing

MOST_READINGS = 3
Part = Literal["first half", "second half", "all"]
_FEWEST_PICTURES = 4
_LEAST_GAIN, _LEAST_LEAD = 0.02, 0.01
_NEAR_TIE, _PERFECT = 0.03, 0.99


@dataclass(frozen=True)
class Candidate:
    reading: int
    color: Color
    normalisation: Normalisation
    resize: Resize


Measure = Callable[[Candidate, Part], Accuracy]


@dataclass(frozen=True)
class Round:
    winner: Candidate
    accuracy: Accuracy
    runner_up: Candidate
    its_accuracy: Accuracy
    is_clear: bool


def search(priors: Sequence[Preprocessing], measure: Measure) -> tuple[Candidate, dict[str, Round]]:
    """`priors` has one for each reading, the likeliest first. Rounds are keyed by setting."""
    rounds: dict[str, Round] = {}

    def contest(name: str, settings: Sequence[Candidate], is_guess: bool, part: Part) -> Candidate:
        if len(settings) == 1:
            return settings[0]
        # An input that is too strong makes a model surer of itself, and no better.
        by_confidence = name != "normalisation"
        rounds[name] = _contest({s: measure(s, part) for s in settings}, is_guess, by_confidence)
        return rounds[name].winner

    starts = [start_of(number, prior) for number, prior in enumerate(priors)]
    start = contest("reading", starts, True, "first half")
    prior = priors[start.reading]
    is_given = prior.normalisation.origin == "flag"
    levels = [start.normalisation] if is_given else [start.normalisation, *_usual_ranges(start)[1:]]
    colors: list[Color] = [start.color]
    if prior.color.origin != "flag" and start.color != "gray":
        colors.append("bgr" if start.color == "rgb" else "rgb")

    def setting(numbers: Normalisation, color: Color) -> Candidate:
        ordered = numbers if is_given else numbers.reordered(start.color, color)
        return replace(start, color=color, normalisation=ordered)

    halves: list[tuple[Color, Part]] = [(colors[0], "first half"), (colors[-1], "second half")]
    worths = {n: [_worth(measure(setting(n, c), half)) for c, half in halves] for n in levels}
    leaders = [max(levels, key=lambda n: worths[n][half]) for half in (0, 1)]
    ranked = dict.fromkeys([*leaders, *sorted(levels, key=lambda n: -sum(worths[n]))])
    finalists = [setting(numbers, color) for color in colors for numbers in list(ranked)[:2]]
    by_color = [[s for s in dict.fromkeys([start, *finalists]) if s.color == c] for c in colors]
    bests = [max(own, key=lambda s: _worth(measure(s, "all"))) for own in by_color]
    color = contest("color", bests, prior.color.is_guess, "all").color
    usual = setting(start.normalisation, color)
    rivals = sorted(by_color[colors.index(color)], key=lambda s: s != usual)
    best = contest("normalisation", rivals, prior.normalisation.is_guess, "all")
    if prior.resize.origin != "flag":
        has_boxes = measure(best, "all").metric == "map50"
        padded: Resize = "letterbox-top-left" if has_boxes else "letterbox"
        other = replace(best, resize=padded if best.resize == "stretch" else "stretch")
        best = contest("resize", [best, other], prior.resize.is_guess, "all")
    return best, rounds


def start_of(reading: int, prior: Preprocessing) -> Candidate:
    start = Candidate(reading, prior.color.value, prior.normalisation.value, prior.resize.value)
    if prior.normalisation.origin in ("assumed", "weights"):  # its deviations were averaged
        return replace(start, normalisation=_usual_ranges(start)[0])
    return start


def _usual_ranges(start: Candidate) -> list[Normalisation]:
    """In the setting's colour order, the nearest to its own first."""

    def ends(numbers: Normalisation) -> list[float]:
        offset, factor = np.mean(numbers.offsets), np.mean(numbers.factors)
        return [float((pixel - offset) * factor) for pixel in (0, 255)]

    channels, own = len(start.normalisation.factors), ends(start.normalisation)
    usual = (Normalisation.of(t, channels).reordered(t.color, start.color) for t in RANGES)
    return sorted(usual, key=lambda other: float(abs(np.subtract(ends(other), own)).sum()))


def _contest(results: dict[Candidate, Accuracy], is_guess: bool, by_confidence: bool) -> Round:
    """The first setting stays unless another beats it: clearly, where it was more than a guess."""

    def is_clear(one: Candidate, other: Candidate) -> bool:
        gains, lead = (
            results[one].merits - results[other].merits,
            _lead(results[one], results[other]),
        )
        noise = 2 * gains.std() / np.sqrt(max(len(gains) - 1, 1))
        is_ahead = lead > 0 or (by_confidence and lead == 0)
        return (
            is_ahead and len(gains) >= _FEWEST_PICTURES and gains.mean() > max(noise, _LEAST_GAIN)
        )

    first, *others = results
    best = max(others, key=lambda other: _worth(results[other]))
    # On a few pictures, accuracy moves in coarse steps. The merits tell a near tie better.
    gain = results[best].merits.mean() - results[first].merits.mean()
    least_lead = _LEAST_LEAD if results[first].value > _PERFECT else -_NEAR_TIE
    is_better = gain > _LEAST_GAIN / 4 and _lead(results[best], results[first]) > least_lead
    winner = best if is_clear(best, first) or (is_guess and is_better) else first
    second = max((s for s in results if s != winner), key=lambda other: _worth(results[other]))
    return Round(winner, results[winner], second, results[second], bool(is_clear(winner, second)))


def _lead(one: Accuracy, other: Accuracy) -> float:
    return round(one.value + (one.map50_95 or 0) - other.value - (other.map50_95 or 0), 3)


def _worth(accuracy: Accuracy) -> float:
    return accuracy.value + float(accuracy.merits.mean())


def is_above_chance(accuracy: Accuracy, margin: float) -> bool:
    """A classifier that always gives the commonest class is right that often."""
    counts = [each.count for each in accuracy.classes]
    is_choice = accuracy.metric == "top1" and len(counts) > 1
    chance = max(counts) / sum(counts) if is_choice else 0
    return accuracy.value > chance + margin * (1 - chance)


def best_threshold(accuracy: Accuracy) -> float:
    """The middle one of those that balance missed and false results best."""
    steps = [step / 20 for step in range(1, 20)]
    top = max(map(accuracy.f1, steps))
    best = [step for step in steps if accuracy.f1(step) >= top - 0.005]
    return best[len(best) // 2]
