"""A screen in figures and words, for every interface."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass

from matches.experiments.base import INCONCLUSIVE, PASSED
from matches.experiments.screen import MOST_IN_PLAY, Patch, Screen
from matches.experiments.screen_request import Found, builds_needed
from matches.experiments.sprt import SprtTest
from matches.models import Run
from matches.selectors import public, verdicts
from registry.inputs.text import count, some, table
from registry.models import Build

MEANING = (
    "A patch's figure is its gain over the base when each of the other patches is in half the time."
)
FEWEST_THAT_SAVE = 4
MOST_CLASHES_TOLD = 10


@dataclass(frozen=True)
class Line:
    """One patch as it is shown."""

    number: int
    """From 1, as the names of the players have it."""
    patch: Patch
    test: SprtTest
    verdict: str
    reason: str
    state: str
    """Its verdict, or else `playing` or `waiting`."""
    is_merged: bool

    @property
    def remark(self) -> str:
        """Its reason, unless that only says that its LLR has crossed a bound."""
        reached = self.test.decide()
        return "" if reached and reached.reason == self.reason else self.reason


def lines(run: Run) -> list[Line]:
    screen, found = run.screen, []
    is_over = not run.stages[0].is_open
    for number, (patch, finding) in enumerate(
        zip(screen.patches, screen.state.findings, strict=True)
    ):
        test, verdict, reason = screen.test_of(number), finding.verdict, finding.reason
        is_merged = run.stage.number > 1 and number in screen.state.merged
        if screen.is_single and is_merged:
            own = run.stages[1]
            test.state, verdict = own.experiment.state, own.verdict
            reached = test.decide()
            reason = reached.reason if reached and reached.name == verdict else run.reason
        elif not verdict:
            # The stored LLR is that of the last whole round.
            test = deepcopy(test)
            if test.state.games:
                test.update_llr()
            if is_over:
                verdict, reason = INCONCLUSIVE, "The screen ended before it was decided."
        elif verdict == PASSED and run.stage.number > 1 and not is_merged:
            reason += f" It is left out of the merge, {_why_left_out(screen, number)}."
        is_playing = is_merged or number in screen.state.playing
        state = verdict or ("playing" if is_playing else "waiting")
        found.append(Line(number + 1, patch, test, verdict, reason, state, is_merged))
    return found


def _why_left_out(screen: Screen, patch: int) -> str:
    side = {patch, *screen.state.merged}
    rivals = {n for clash in screen.state.clashes if side.issuperset(clash) for n in clash}
    return f"because it does not go with {some(screen.names(sorted(rivals - {patch})))}"


def merged_engine(run: Run) -> str | None:
    return run.gate.new_id if run.stage.number > 1 else None


def git_command(run: Run) -> str:
    """Return the command that makes the merge on a new branch, or nothing if it has no commits."""
    screen = run.screen
    commits = [screen.patches[n].commit for n in screen.state.merged if screen.patches[n].commit]
    if run.stage.number == 1 or not commits:
        return ""
    base = Build.objects.get(engines=screen.base).commit
    merges = (f"git merge --no-edit {commit[:12]}" for commit in commits)
    return " && ".join([f"git switch -c screen-{run.pk} {base[:12]}", *merges])


def blocks(run: Run) -> list[tuple[Line, str]]:
    """Return the text for the commit message of each patch that has passed its screening."""
    if run.screen.is_single:
        return []
    stage, outcome = run.stages[0], f"passed in a screen of {len(run.screen.patches)} patches"
    played_at = verdicts.settings(stage) or verdicts.unlimited(run)
    passed = (line for line in lines(run) if line.verdict == PASSED)
    url = public.url_of(run)
    return [(line, verdicts.paragraph(line.test, outcome, played_at, url)) for line in passed]


def block(run: Run) -> str:
    """Return the texts for the patches' commit messages, and then that for their merge."""
    return "\n\n".join(filter(None, [*(text for _, text in blocks(run)), verdicts.block(run)]))


def report(run: Run) -> list[str]:
    """Return all that a screen has found, as lines of text."""
    screen, shown = run.screen, lines(run)
    told = [f"{run}: {screen.summary().headline}, after {count(run.played, 'game')}", ""]
    told += [*_table(shown), *([] if screen.is_single else [MEANING]), ""]
    remarks = [f"{line.patch.name}: {line.remark}" for line in shown if line.remark]
    told += [*remarks, ""] if remarks else []
    if text := block(run):
        told += [text, ""]
    if engine := merged_engine(run):
        names = ", ".join(screen.names(screen.state.merged))
        told.append(f"The merged engine is {engine}. It has {names}.")
    if command := git_command(run):
        told += ["To make the same merge:", f"  {command}"]
    if run.reason:
        told.append(f"{run.outcome.title()}. {run.reason}" if run.verdict else run.reason)
    return told


def _table(shown: Sequence[Line]) -> list[str]:
    rows = []
    for line in shown:
        score, found = line.test.state, line.test.state.estimate
        figures = ("", "", "")
        if found:
            figures = (f"{line.test.llr:.2f}", f"{found.elo:+.1f}", found.interval())
        rows.append((line.number, line.patch.name, line.state, f"{score.games:,}", *figures))
    return table((">#", "Patch", "Verdict", ">Games", ">LLR", ">Elo", "95%"), rows)


def forecast(screen: Screen, found: Found) -> list[str]:
    """Return what is said before a screen starts."""
    told = [f"{one.name} is skipped. {one.problem}" for one in screen.patches if one.problem]
    clashes = [
        f"{' and '.join(screen.names(clash))} take turns, because {why}."
        for clash, why in found.clashes.items()
    ]
    told += clashes[:MOST_CLASHES_TOLD]
    if untold := len(clashes[MOST_CLASHES_TOLD:]):
        told.append(f"{count(untold, 'more pair')} of patches take turns.")
    usable = len(screen.having(""))
    if usable == 1:
        told.append("One patch needs no screening, so this is a comparison with the base.")
    elif usable < FEWEST_THAT_SAVE:
        told.append(f"With {usable} patches, a screen saves little over separate comparisons.")
    elif usable > MOST_IN_PLAY:
        told.append(f"At most {MOST_IN_PLAY} patches are in play, and the others wait for a place.")
    if not any(screen.patches[n].commit for n in screen.having("")):
        return [*told, "Its patches need no builds."]
    at_first, in_all = builds_needed(screen)
    later = f" to begin with, and about {in_all} in all" if in_all > at_first else ""
    return [*told, f"It needs {count(at_first, 'build')} on each machine{later}.", *found.notes]


def news(screen: Screen, verdicts_before: Sequence[str], clashes_before: int) -> list[str]:
    """Return a note for each verdict and each clash that has been found since."""
    told = []
    for patch, finding, before in zip(
        screen.patches, screen.state.findings, verdicts_before, strict=True
    ):
        if finding.verdict != before:
            games = f" after {count(finding.score.games, 'game')}" if finding.score.games else ""
            told.append(f"{patch.name}: {finding.verdict}{games}. {finding.reason}")
    found = zip(screen.state.clashes[len(screen.clashes) :], screen.state.clash_causes, strict=True)
    for clash, cause in list(found)[clashes_before:]:
        told.append(f"{' and '.join(screen.names(clash))} take turns. {cause}")
    return told
