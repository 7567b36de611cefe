"""A tuning's settings and results as text, for terminals, notifications and its page."""

from collections.abc import Sequence
from typing import NamedTuple

from matches.experiments.tuner import ModelTuner
from matches.experiments.tuning import Finding, Tuner, has_useful_range
from matches.experiments.tuning_failures import Narrowing
from matches.models import Run
from registry.inputs.text import count, some, table

MOST_NAMED = 12
"""The most parameters that one remark names."""


def opening_notes(tuner: Tuner) -> list[str]:
    """Return the warnings about step sizes and ranges to show before a tuning starts."""
    notes, is_model = [], isinstance(tuner, ModelTuner)
    if is_model and any(param.c_end for param in tuner.parameters):
        notes.append(
            "The file's step sizes (c_end, r_end) are only a hint to this method. "
            "--method spsa follows them."
        )
    guessed = [param for param in tuner.parameters if is_model or not param.c_end]
    if wide := [param.name for param in guessed if not has_useful_range(param)]:
        notes.append(
            f"Steps are sized by the value, where the range is far wider: {some(wide)}. Give a "
            "narrower range for any whose best value may be many times its start."
        )
    return notes


def narrowing_note(tuner: Tuner, narrowing: Narrowing) -> str:
    """Return the note that a parameter's range was narrowed because the engine kept failing."""
    param = tuner.parameters[narrowing.parameter]
    return (
        f"{param.name} is narrowed to {span(narrowing.low, narrowing.high)}. The side that had it "
        f"near {narrowing.failed_at:.4g} crashed or forfeited in "
        f"{count(narrowing.with_it, 'pair')}, and the other side in {narrowing.without}."
    )


def span(low: float, high: float) -> str:
    """Return a range as text, such as "10 to 250"."""
    return f"{number(low)} to {number(high)}"


def number(value: float) -> str:
    """Format `value`: a whole number in full, and any other to four significant digits."""
    return str(int(value)) if value == int(value) else f"{float(f'{value:.4g}'):.12g}"


class Point(NamedTuple):
    """The value of each parameter after `games` games, for a tuning's chart.

    `lows` and `highs` are the ends of the values' intervals. They are empty if there are none.
    """

    games: float
    values: list[float]
    lows: list[float]
    highs: list[float]


def path(run: Run) -> list[Point]:
    """Return how the parameters' values moved during the tuning, from its start to now."""
    size = len(run.tuner.parameters)
    return [
        Point(games, row[:size], row[size : 2 * size], row[2 * size :])
        for games, *row in run.stages[0].points
    ]


def estimated_gain(findings: Sequence[Finding]) -> float | None:
    """Return the Elo that the model expects all tuned values to gain together. None for SPSA."""
    gains = [finding.gain for finding in findings if finding.gain is not None]
    return round(sum(gains), 2) if gains else None


def remarks(run: Run, findings: Sequence[Finding]) -> list[str]:
    """Return the caveats to show with a tuning's values.

    They name narrowed ranges. For the model tuner, they also cover undetermined parameters, unused
    pairs and the estimated gain.
    """
    notes, tuner = [], run.tuner
    if narrowed := [f"{f.parameter.name} ({span(*f.bounds)})" for f in findings if f.is_narrowed]:
        notes.append(f"Narrowed, because the engine failed beyond: {some(narrowed, MOST_NAMED)}.")
    if not isinstance(tuner, ModelTuner):
        return notes
    if unknown := [finding.parameter.name for finding in findings if not finding.is_determined]:
        whom = "any parameter" if unknown[1:] and len(unknown) == len(findings) else ""
        notes.append(
            f"The games could not tell anything about {whom or some(unknown, MOST_NAMED)}. "
            "Such a parameter stays near its start."
        )
    if left_out := (state := tuner.state).pairs - state.used:
        notes.append(
            f"{left_out:,} of {count(state.pairs, 'pair')} taught the model nothing: "
            f"{left_out - state.repeats:,} had a forfeit, and {state.repeats:,} repeated earlier "
            "games."
        )
    judge = "The test's fresh games measure it." if run.stages[1:] else "A comparison measures it."
    notes.append(
        f"The model estimates a gain of {estimated_gain(findings):+.1f} Elo in all. That is not a "
        f"measured gain. {judge}"
    )
    return notes


def report(run: Run) -> list[str]:
    """Return a tuning's result as lines of text, which end with the tuned parameter file."""
    tuner, games = run.tuner, count(run.stages[0].counted, "game")
    findings = tuner.findings()
    lines = [f"{run}: {tuner.summary().headline}, after {games}"]
    if isinstance(tuner, ModelTuner):
        header = ("Parameter", ">Start", ">Value", "95% interval", ">Estimated Elo", "")
        lines += ["", *table(header, map(_row, findings)), ""]
    lines += remarks(run, findings)
    if run.tuning.registered_id:
        lines.append(f"Registered {run.tuning.registered_id} with these values.")
    return [*lines, "", *tuner.text.splitlines()]


def marks(finding: Finding) -> list[str]:
    """Return the labels that apply to a parameter: "undetermined", "narrowed", both or none."""
    undetermined = ["undetermined"] if finding.is_determined is False else []
    return [*undetermined, *(["narrowed"] if finding.is_narrowed else [])]


def _row(finding: Finding) -> tuple[str, ...]:
    assert finding.interval
    figures = (
        number(finding.start),
        number(finding.played),
        span(*finding.interval),
        f"{finding.gain:+.1f}",
    )
    return finding.parameter.name, *figures, ", ".join(marks(finding))
