"""A gate or a comparison in words: for terminals, notifications and commit messages."""

from matches.models import Gate, Stage
from matches.rating.gate import INCONCLUSIVE, Score
from matches.rating.sprt import Estimate
from registry.inputs.text import count
from registry.models import Book
from registry.programs import controllers


def players(gate: Gate) -> str:
    return " against ".join(gate.names)


def tally(score: Score) -> str:
    return f"+{score.wins} ={score.draws} -{score.losses}"


def status(gate: Gate) -> str:
    """One line."""
    if gate.is_aborted:
        return "no score"
    stage, parts = gate.stage, [tally(gate.score)]
    score, found, normalized, test = stage.score, stage.estimate, stage.normalized, stage.rule.sprt
    if found and normalized:
        parts.append(f"{score.win_rate:.1%}  Elo {_figure(found)}  nElo {_figure(normalized)}")
        parts.append(f"pairs {list(score.pentanomial)}")
    if test:
        parts.append(f"LLR {score.llr or 0:.2f} in ({test.lower:.2f}, {test.upper:.2f})")
        if needed := gate.games_needed:
            parts.append(f"about {_rounded(needed):,} games to go")
    return "  ".join(parts)


def forfeits(gate: Gate) -> str:
    """Return a sentence that says how many games each side forfeited, in all stages."""
    new, base = gate.names
    own, opponents = gate.forfeits["candidate"], gate.forfeits["champion"]
    if not own and not opponents:
        return "Neither side forfeited a game."
    return f"In all, {new} forfeited {count(own, 'game')} and {base} {opponents:,}."


def nearness(gate: Gate) -> str:
    if gate.is_aborted or not (test := gate.rule.sprt):
        return ""
    stage = f"Stage {gate.stage_number}: " if gate.passed_stages or gate.next_stages else ""
    return f"{stage}LLR {gate.score.llr or 0:.2f} between {test.lower:.2f} and {test.upper:.2f}"


def report(gate: Gate) -> list[str]:
    lines = [f"{gate}: {players(gate)} ({gate.describe_rule()})", status(gate)]
    if gate.reason:
        lines.append(f"{gate.outcome.title()}. {gate.reason}" if gate.verdict else gate.reason)
    if gate.verdict in Gate.DECIDED:
        lines.append(f"{gate.candidate_id}: Elo {gate.elo_before:.1f} -> {gate.elo_after:.1f}")
    if (needed := _needed_after_all(gate)) is not None:
        lines.append(f"A verdict is likely to take about {_rounded(needed):,} more games.")
    text = block(gate)
    return [*lines, "", text] if text else lines


def block(gate: Gate) -> str:
    """For a commit message: each stage that has games. No line of it reads as a `Bench:`."""
    if gate.is_aborted:
        return ""
    stages = list(enumerate(gate.stages, 1))
    paragraphs = [
        _paragraph(gate, stage, f"Stage {number} of {len(stages)}" if len(stages) > 1 else "")
        for number, stage in stages
        if stage.score.games
    ]
    return "\n\n".join(paragraphs)


def settings(gate: Gate, stage: Stage) -> str:
    """`tc 8+0.08, book UHO.epd, new Hash=64`"""
    parts = [f"{name} {value}" for name, value in gate.played_limit(stage).items()]
    if book := Book.objects.filter(pk=stage.conditions.get("book", 0)).first():
        parts.append(f"book {book}")
    parts += alterations(stage)
    for engine in dict.fromkeys((gate.candidate, gate.champion)):
        parts += [f"{engine} at {name} {value}" for name, value in engine.limit.items()]
    return ", ".join(parts)


def unlimited(gate: Gate) -> str:
    """Return what a stage plays at if neither engine is held to its search limit."""
    if controllers.takes_no_limit(gate.run.pool):
        return "the controller's own settings"
    return "the engines' own limits"


def alterations(stage: Stage) -> list[str]:
    if not stage.alteration:
        return []
    new, base = (stage.alteration[f"{role}_options"] for role in ("new", "base"))
    parts = ["=".join(option) for option in new if option in base]
    parts += [f"new {'='.join(option)}" for option in new if option not in base]
    parts += [f"base {'='.join(option)}" for option in base if option not in new]
    if odds := stage.alteration["odds"]:
        parts.append(f"odds {odds:g}")
    return parts


def _paragraph(gate: Gate, stage: Stage, heading: str) -> str:
    score, found, normalized, test = stage.score, stage.estimate, stage.normalized, stage.rule.sprt
    verdict = gate.outcome if stage.verdict == gate.verdict else stage.verdict
    outcome = ", ".join(filter(None, [heading.lower(), verdict]))
    rows = {
        "Test": players(gate) + (f": {outcome}" if outcome else ""),
        "At": settings(gate, stage) or unlimited(gate),
    }
    if found and normalized:
        rows["Elo"] = f"{_figure(found, 2)} (95%), LOS {found.los:.1%}"
        rows["nElo"] = _figure(normalized, 2)
    if test:
        rows["LLR"] = (
            f"{score.llr or 0:.2f} ({test.lower:.2f}, {test.upper:.2f}) "
            f"[{test.elo0:g}, {test.elo1:g}] {test.model}"
        )
    rows["Games"] = f"N: {score.games} W: {score.wins} L: {score.losses} D: {score.draws}"
    rows["Penta"] = str(list(score.pentanomial))
    if score.candidate_forfeits or score.champion_forfeits:
        new, base = gate.names
        rows["Fault"] = (
            f"{score.candidate_forfeits} forfeited by {new}, {score.champion_forfeits} by {base}"
        )
    return "\n".join(f"{name:5} | {text}" for name, text in rows.items())


def _needed_after_all(gate: Gate) -> int | None:
    """For an SPRT that ended between its bounds."""
    score, test = gate.score, gate.rule.sprt
    if not test or gate.verdict != INCONCLUSIVE or score.mostly_repeats or gate.doubt:
        return None
    return 2 * test.pairs_needed(score.pentanomial, score.llr or 0.0) or None


def _figure(found: Estimate, digits: int = 1) -> str:
    return f"{found.elo:+.{digits}f} {found.interval(digits)}"


def _rounded(games: int) -> int:
    """To two digits, which is more than the estimate deserves."""
    return int(float(f"{games:.2g}"))
