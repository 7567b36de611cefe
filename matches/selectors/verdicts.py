"""An experiment's progress and result as text, for terminals, notifications and commit messages.

A test is a gate or a comparison: it plays a new side against a base.
"""

from typing import Any

from matches.experiments.base import INCONCLUSIVE
from matches.experiments.screen import Screen
from matches.experiments.sprt import SprtTest
from matches.experiments.strength import StrengthTest
from matches.models import Run, Stage
from matches.selectors import machines, public
from registry.conditions import search_limit
from registry.inputs.text import count
from registry.models import Book, Engine
from registry.programs import controllers
from registry.services import git_hosts


def engines(stage: Stage) -> list[Engine]:
    """Return the engines that play in `stage`, each once.

    If the run has a `Gate` row, which is usually preloaded, its two engines are returned for every
    stage. So once a screen's merge is being tested, the first stage lists the merged engine too.
    """
    if gate := getattr(stage.run, "gate", None):
        return list(dict.fromkeys((gate.new, gate.base)))
    return list(Engine.objects.filter(pk__in=stage.engines))


def played_limit(stage: Stage) -> dict[str, Any]:
    """Return the stage's search limit, such as `{"tc": "8+0.08"}`.

    The dict is empty if the limit applies to no engine: every engine has its own, or the pool's
    controller takes none.
    """
    if all(engine.limit for engine in engines(stage)) or controllers.takes_no_limit(stage.run.pool):
        return {}
    return search_limit(stage.conditions)


def unlimited(run: Run) -> str:
    """Return the words to show in place of a search limit when `played_limit` is empty."""
    if controllers.takes_no_limit(run.pool):
        return "the controller's own settings"
    return "the engines' own limits"


def games_needed(run: Run) -> int | None:
    """Return how many more games the test's current stage is likely to take.

    Return None if the run is finished or aborted.
    """
    return None if run.status in Run.OVER else run.test.games_needed()


def status(run: Run) -> str:
    """Return the current stage's figures in one line, or "no score" for an aborted run.

    An SPRT that is not over also gets an estimate of the games to go.
    """
    if run.is_aborted:
        return "no score"
    experiment = run.stage.experiment
    if isinstance(experiment, SprtTest) and (needed := games_needed(run)):
        return f"{experiment.summary().status}  about {_rounded(needed):,} games to go"
    return experiment.summary().status


def forfeits(run: Run) -> dict[str, int]:
    """Return how many games each side of a test forfeited, summed over its stages.

    The key "candidate" is for the new side, and "champion" is for the base.
    """
    scores = [stage.experiment.state for stage in run.test_stages]
    return {
        "candidate": sum(score.new_forfeits for score in scores),
        "champion": sum(score.base_forfeits for score in scores),
    }


def forfeits_in_words(run: Run) -> str:
    """Return a sentence that says how many games each side of a test forfeited."""
    (new, base), (own, opponents) = run.test.names, forfeits(run).values()
    if not own and not opponents:
        return "Neither side forfeited a game."
    return f"In all, {new} forfeited {count(own, 'game')} and {base} {opponents:,}."


def commits(run: Run) -> list[str]:
    """Return a line with the subject of each commit in a test, and then the URL of their diff.

    A side that is not built from a commit has no line, and neither side has one if both use the
    same build. The URL is left out if there is none.
    """
    new, base = run.gate.new, run.gate.base
    sides = dict(zip((new.build, base.build), run.test.titles, strict=True))
    lines = [
        f"{name}: {build.subject}" for build, name in sides.items() if build and len(sides) > 1
    ]
    return [*lines, *filter(None, [git_hosts.diff_url(new.build, base.build)])]


def closing_lines(run: Run) -> list[str]:
    """Return the lines to print after a test's verdict.

    Where they apply, they give the commits, the change of Elo, the machines whose results stand
    out, and how many more games a verdict would take. The text of `commit_text` comes last.
    """
    lines, gate, test = commits(run), run.gate, run.test
    if run.verdict in Run.MOVES_ELO:
        lines.append(f"{gate.new_id}: Elo {gate.elo_before:.1f} -> {gate.elo_after:.1f}")
    if run.status == Run.Status.FINISHED:
        outliers = (machine for machine in machines.of(run.stage) if machine.outlier)
        lines += [f"Machine {machine.host} stands out. {machine.outlier}" for machine in outliers]
    may_continue = run.verdict == INCONCLUSIVE and not test.is_spoiled
    if may_continue and isinstance(test, SprtTest) and (needed := test.games_to_verdict()):
        lines.append(f"A verdict is likely to take about {_rounded(needed):,} more games.")
    text = commit_text(run)
    return [*lines, "", text] if text else lines


def commit_text(run: Run) -> str:
    """Return a test's result for a commit message: one `paragraph` for each stage with games.

    The text is empty for an aborted run. No line of it can be mistaken for a commit's `Bench:`
    line.
    """
    played = [] if run.is_aborted else [stage for stage in run.test_stages if stage.counted]
    return "\n\n".join(map(_paragraph, played))


def alterations(stage: Stage) -> list[str]:
    """Return the options and odds that a stage sets, as in `["new Hash=64", "odds 2"]`.

    The list is empty unless the stage is a test or a screen.
    """
    if isinstance(test := stage.experiment, Screen):
        return ["=".join(option) for option in test.options]
    if not isinstance(test, StrengthTest):
        return []
    sides = zip(("", "new ", "base "), test.options_by_side, strict=True)
    parts = [side + "=".join(option) for side, options in sides for option in options]
    return [*parts, f"odds {test.new.odds:g}"] if test.new.odds else parts


def settings(stage: Stage) -> str:
    """Return a stage's limit, book and options, as in `tc 8+0.08, book UHO.epd, new Hash=64`."""
    parts = [f"{name} {value}" for name, value in played_limit(stage).items()]
    if book := Book.objects.filter(pk=stage.conditions.get("book", 0)).first():
        parts.append(f"book {book}")
    parts += alterations(stage)
    for engine in engines(stage):
        parts += [f"{engine} at {name} {value}" for name, value in engine.limit.items()]
    return ", ".join(parts)


def _paragraph(stage: Stage) -> str:
    run, test = stage.run, stage.experiment
    assert isinstance(test, StrengthTest)
    heading = f"stage {stage.number} of {len(run.stages)}" if len(run.stages) > 1 else ""
    outcome = ", ".join(filter(None, [heading, stage.outcome]))
    return paragraph(test, outcome, settings(stage) or unlimited(run), public.url_of(run))


def paragraph(test: StrengthTest, outcome: str, played_at: str, url: str) -> str:
    """Return a test's figures as rows such as `Games | N: 200 W: 60 L: 50 D: 90`.

    This is the form for commit messages. `outcome` is the verdict in words, `played_at` describes
    the conditions, and `url` is the test's public page. `outcome` and `url` may be empty.
    """
    (new, base), score = test.names, test.state
    rows = {"Test": f"{new} against {base}" + (f": {outcome}" if outcome else ""), "At": played_at}
    if (found := score.estimate) and (normalized := score.normalized):
        rows["Elo"] = f"{found.text(2)} (95%), LOS {found.los:.1%}"
        rows["nElo"] = normalized.text(2)
    if isinstance(test, SprtTest):
        sprt = test.sprt
        rows["LLR"] = (
            f"{test.llr:.2f} ({sprt.lower:.2f}, {sprt.upper:.2f}) "
            f"[{sprt.elo0:g}, {sprt.elo1:g}] {sprt.model}"
        )
    rows["Games"] = f"N: {score.games} W: {score.wins} L: {score.losses} D: {score.draws}"
    rows["Penta"] = str(score.pentanomial)
    if score.new_forfeits or score.base_forfeits:
        rows["Fault"] = f"{score.new_forfeits} forfeited by {new}, {score.base_forfeits} by {base}"
    if url:
        rows["Link"] = url
    return "\n".join(f"{name:5} | {text}" for name, text in rows.items())


def _rounded(games: int) -> int:
    """Round `games` to two significant digits, because the estimate is rough."""
    return int(float(f"{games:.2g}"))
