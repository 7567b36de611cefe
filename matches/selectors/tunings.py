"""A tuning in words: for terminals, notifications and its page."""

from collections.abc import Sequence
from typing import NamedTuple

from matches.experiments.tuner import ModelTuner
from matches.experiments.tuning import Finding, Tuner, has_telling_range
from matches.experiments.tuning_failures import Narrowing
from matches.models import Run
from registry.inputs.text import count, some, table

MOST_NAMED = 12


def opening_notes(tuner: Tuner) -> list[str]:
    """Return what is said before a tuning starts."""
    told, is_model = [], isinstance(tuner, ModelTuner)
    if is_model and any(one.c_end for one in tuner.parameters):
        told.append(
            "The file's step sizes (c_end, r_end) are only a hint to this method. "
            "--method spsa follows them."
        )
    guessed = [one for one in tuner.parameters if is_model or not one.c_end]
    if wide := [one.name for one in guessed if not has_telling_range(one)]:
        told.append(
            f"Steps are sized by the value, where the range is far wider: {some(wide)}. Give a "
            "narrower range for any whose best value may be many times its start."
        )
    return told


def narrowing_note(tuner: Tuner, narrowing: Narrowing) -> str:
    one = tuner.parameters[narrowing.parameter]
    return (
        f"{one.name} is narrowed to {span(narrowing.low, narrowing.high)}. The side that had it "
        f"near {narrowing.failed_at:.4g} crashed or forfeited in "
        f"{count(narrowing.with_it, 'pair')}, and the other side in {narrowing.without}."
    )


def span(low: float, high: float) -> str:
    return f"{number(low)} to {number(high)}"


def number(value: float) -> str:
    """Return a whole number in full, and any other with four digits."""
    return str(int(value)) if value == int(value) else f"{float(f'{value:.4g}'):.12g}"


class Point(NamedTuple):
    """Each parameter's value after so many games, and the ends of its interval if it has one."""

    games: float
    values: list[float]
    lows: list[float]
    highs: list[float]


def path(run: Run) -> list[Point]:
    size = len(run.tuner.parameters)
    return [
        Point(games, row[:size], row[size : 2 * size], row[2 * size :])
        for games, *row in run.stages[0].points
    ]


def estimated_gain(findings: Sequence[Finding]) -> float | None:
    """Return the model's own estimate of what all its values gain. SPSA has none."""
    gains = [one.gain for one in findings if one.gain is not None]
    return round(sum(gains), 2) if gains else None


def remarks(run: Run, findings: Sequence[Finding]) -> list[str]:
    """Return what a reader of the values has to know about them."""
    told, tuner = [], run.tuner
    if narrowed := [f"{f.parameter.name} ({span(*f.bounds)})" for f in findings if f.is_narrowed]:
        told.append(f"Narrowed, because the engine failed beyond: {some(narrowed, MOST_NAMED)}.")
    if not isinstance(tuner, ModelTuner):
        return told
    if unknown := [one.parameter.name for one in findings if not one.is_determined]:
        whom = "any parameter" if unknown[1:] and len(unknown) == len(findings) else ""
        told.append(
            f"The games could not tell anything about {whom or some(unknown, MOST_NAMED)}. "
            "Such a parameter stays near its start."
        )
    if left_out := (state := tuner.state).pairs - state.used:
        told.append(
            f"{left_out:,} of {count(state.pairs, 'pair')} taught the model nothing: "
            f"{left_out - state.repeats:,} had a forfeit, and {state.repeats:,} repeated earlier "
            "games."
        )
    judge = "The test's fresh games measure it." if run.stages[1:] else "A comparison measures it."
    told.append(
        f"The model estimates a gain of {estimated_gain(findings):+.1f} Elo in all. That is not a "
        f"measured gain. {judge}"
    )
    return told


def report(run: Run) -> list[str]:
    """Return the lines that tell a tuning's result. They end in the parameters' file."""
    tuner, games = run.tuner, count(run.stages[0].counted, "game")
    findings = tuner.findings()
    told = [f"{run}: {tuner.summary().headline}, after {games}"]
    if isinstance(tuner, ModelTuner):
        header = ("Parameter", ">Start", ">Value", "95% interval", ">Estimated Elo", "")
        told += ["", *table(header, map(_row, findings)), ""]
    told += remarks(run, findings)
    if run.tuning.registered_id:
        told.append(f"Registered {run.tuning.registered_id} with these values.")
    return [*told, "", *tuner.text.splitlines()]


def marks(finding: Finding) -> list[str]:
    undetermined = ["undetermined"] if finding.is_determined is False else []
    return [*undetermined, *(["narrowed"] if finding.is_narrowed else [])]


def _row(one: Finding) -> tuple[str, ...]:
    assert one.interval
    figures = number(one.start), number(one.played), span(*one.interval), f"{one.gain:+.1f}"
    return one.parameter.name, *figures, ", ".join(marks(one))
