"""A screen's progress and results as figures and text, for every interface.

A screen tests many patches with the same games, and then merges those that pass. A clash is a set
of patches that cannot be combined, so that they take turns.
"""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass

from matches.experiments.base import INCONCLUSIVE, PASSED
from matches.experiments.screen import MOST_IN_PLAY, Patch, Screen
from matches.experiments.screen_request import ResolvedPatches, builds_needed
from matches.experiments.sprt import SprtTest
from matches.models import Run
from matches.selectors import public, verdicts
from registry.inputs.text import count, some, table
from registry.models import Build

MEANING = (
    "A patch's figure is its gain over the base when each of the other patches is in half the time."
)
FEWEST_THAT_SAVE = 4
"""With fewer patches than this, a screen saves little over separate comparisons."""
MOST_CLASHES_SHOWN = 10


@dataclass(frozen=True)
class Line:
    """One patch's row in the table of a screen's results."""

    number: int
    """The patch's number, counted from 1 as in the players' names."""
    patch: Patch
    test: SprtTest
    verdict: str
    reason: str
    state: str
    """The patch's verdict, or `playing` or `waiting` while it has none."""
    is_merged: bool

    @property
    def remark(self) -> str:
        """The reason for the verdict, or empty if it only says that the LLR crossed a bound."""
        reached = self.test.decide()
        return "" if reached and reached.reason == self.reason else self.reason


def lines(run: Run) -> list[Line]:
    """Return a row for each patch of the screen `run`, in the order of the patches."""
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
            # The stored LLR is from the last whole round, so a copy is brought up to date.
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
    """Return the ID of the engine with the merged patches, or None before that is tested."""
    return run.gate.new_id if run.stage.number > 1 else None


def git_command(run: Run) -> str:
    """Return the shell command that repeats the screen's merge on a new git branch.

    Return an empty string before the merge, or if no merged patch is a commit.
    """
    screen = run.screen
    commits = [screen.patches[n].commit for n in screen.state.merged if screen.patches[n].commit]
    if run.stage.number == 1 or not commits:
        return ""
    base = Build.objects.get(engines=screen.base).commit
    merges = (f"git merge --no-edit {commit[:12]}" for commit in commits)
    return " && ".join([f"git switch -c screen-{run.pk} {base[:12]}", *merges])


def commit_texts(run: Run) -> list[tuple[Line, str]]:
    """Return each patch that passed its screening, with the text for its commit message.

    The list is empty for a screen of a single patch, which is just a comparison.
    """
    if run.screen.is_single:
        return []
    stage, outcome = run.stages[0], f"passed in a screen of {len(run.screen.patches)} patches"
    played_at = verdicts.settings(stage) or verdicts.unlimited(run)
    passed = (line for line in lines(run) if line.verdict == PASSED)
    url = public.url_of(run)
    return [(line, verdicts.paragraph(line.test, outcome, played_at, url)) for line in passed]


def commit_text(run: Run) -> str:
    """Return the commit-message texts of the passed patches, followed by that of their merge."""
    return "\n\n".join(
        filter(None, [*(text for _, text in commit_texts(run)), verdicts.commit_text(run)])
    )


def report(run: Run) -> list[str]:
    """Return a screen's full result as lines of text: its table, commit messages and merge."""
    screen, shown = run.screen, lines(run)
    output = [f"{run}: {screen.summary().headline}, after {count(run.played, 'game')}", ""]
    output += [*_table(shown), *([] if screen.is_single else [MEANING]), ""]
    remarks = [f"{line.patch.name}: {line.remark}" for line in shown if line.remark]
    output += [*remarks, ""] if remarks else []
    if text := commit_text(run):
        output += [text, ""]
    if engine := merged_engine(run):
        names = ", ".join(screen.names(screen.state.merged))
        output.append(f"The merged engine is {engine}. It has {names}.")
    if command := git_command(run):
        output += ["To make the same merge:", f"  {command}"]
    if run.reason:
        output.append(f"{run.outcome.title()}. {run.reason}" if run.verdict else run.reason)
    return output


def _table(shown: Sequence[Line]) -> list[str]:
    rows = []
    for line in shown:
        score, found = line.test.state, line.test.state.estimate
        figures = ("", "", "")
        if found:
            figures = (f"{line.test.llr:.2f}", f"{found.elo:+.1f}", found.interval())
        rows.append((line.number, line.patch.name, line.state, f"{score.games:,}", *figures))
    return table((">#", "Patch", "Verdict", ">Games", ">LLR", ">Elo", "95%"), rows)


def forecast(screen: Screen, found: ResolvedPatches) -> list[str]:
    """Return the notes to show before a screen starts.

    They name skipped patches and clashes, and say how many builds the screen needs.
    """
    notes = [
        f"{patch.name} is skipped. {patch.problem}" for patch in screen.patches if patch.problem
    ]
    clashes = [
        f"{' and '.join(screen.names(clash))} take turns, because {why}."
        for clash, why in found.clashes.items()
    ]
    notes += clashes[:MOST_CLASHES_SHOWN]
    if not_shown := len(clashes[MOST_CLASHES_SHOWN:]):
        notes.append(f"{count(not_shown, 'more pair')} of patches take turns.")
    usable = len(screen.having(""))
    if usable == 1:
        notes.append("One patch needs no screening, so this is a comparison with the base.")
    elif usable < FEWEST_THAT_SAVE:
        notes.append(f"With {usable} patches, a screen saves little over separate comparisons.")
    elif usable > MOST_IN_PLAY:
        notes.append(
            f"At most {MOST_IN_PLAY} patches are in play, and the others wait for a place."
        )
    if not any(screen.patches[n].commit for n in screen.having("")):
        return [*notes, "Its patches need no builds."]
    at_first, in_all = builds_needed(screen)
    later = f" to begin with, and about {in_all} in all" if in_all > at_first else ""
    return [*notes, f"It needs {count(at_first, 'build')} on each machine{later}.", *found.notes]


def news(screen: Screen, verdicts_before: Sequence[str], clashes_before: int) -> list[str]:
    """Return a note for each verdict and each clash that `screen` has newly found.

    `verdicts_before` has each patch's earlier verdict. `clashes_before` is how many clashes the
    screen had found during play by then.
    """
    notes = []
    for patch, finding, before in zip(
        screen.patches, screen.state.findings, verdicts_before, strict=True
    ):
        if finding.verdict != before:
            games = f" after {count(finding.score.games, 'game')}" if finding.score.games else ""
            notes.append(f"{patch.name}: {finding.verdict}{games}. {finding.reason}")
    found = zip(screen.state.clashes[len(screen.clashes) :], screen.state.clash_causes, strict=True)
    for clash, cause in list(found)[clashes_before:]:
        notes.append(f"{' and '.join(screen.names(clash))} take turns. {cause}")
    return notes
