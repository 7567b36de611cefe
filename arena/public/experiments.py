"""The public list of a pool's tests, and each test's page.

Here a test is a gate, a comparison, a screen or a tuning.
"""

from collections.abc import Collection
from typing import Any
from urllib.parse import urlsplit

from django.db.models import Q
from django.http import Http404
from django.utils.safestring import SafeString

from arena.admin import charts
from arena.public import drawing, games, wording
from arena.public.page import Content, Page
from arena.public.tables import Column, badge, link, table, tag
from matches.experiments.screen import Screen
from matches.experiments.sprt import SprtTest
from matches.experiments.strength import StrengthTest
from matches.models import Gate, Run, Stage
from matches.selectors import public, screens, verdicts
from registry.conditions import notable, search_limit
from registry.inputs.text import count
from registry.models import Book, Engine
from registry.models.sources import OWN_AUTHOR
from registry.services import git_hosts

PAGE_SIZE = 25
MOST_UNFINISHED = 50
OPEN_HOSTS = ("github.com", "gitlab.com", "codeberg.org")
"""The git hosts that a test's page may link to. Any other host may be a team's private one."""
_FIGURES = (
    Column("Elo", "n", "The gain, with its 95% error"),
    Column("LLR", "n wide", "The log-likelihood ratio, between the bounds that end an SPRT"),
    Column("Games", "n wide"),
)
_COLUMNS = (
    Column("#", "n quiet wide"),
    Column("Test", "name"),
    Column("State"),
    *_FIGURES,
    Column("Started", "quiet date wide"),
)


def listing(page: Page, before: int | None = None) -> Content:
    """Return one page of the pool's tests. With `before`, it has the tests below that ID.

    The first page also has up to `MOST_UNFINISHED` unfinished tests, however old they are.
    """
    runs = Run.objects.filter(pool=page.pool)
    found = page.id_page([runs], public.SHOWN_TESTS, PAGE_SIZE, before)
    ids = set(found.ids)
    if before is None:
        unfinished = Run.objects.unfinished().filter(public.SHOWN_TESTS).values_list("pool", "pk")
        ids.update([id for pool, id in unfinished if pool == page.pool.pk][:MOST_UNFINISHED])
    return Content(
        page.render(
            "listing",
            "Tests",
            live=before is None,
            title="Tests",
            table=_table(page, ids),
            newest=before is not None and page.link("tests/latest.html"),
            older=found.older and page.link(f"tests/before-{found.older}.html"),
        )
    )


def of_engine(page: Page, engine_id: str) -> str:
    """Return an HTML table of the latest tests with the engine on either side, or "" if none."""
    if not page.edition.has_tests:
        return ""
    gates = Gate.objects.filter(Q(new=engine_id) | Q(base=engine_id)).order_by("-pk")
    return _table(page, list(gates.values_list("pk", flat=True)[: games.LATEST]))


def _table(page: Page, ids: Collection[int]) -> str:
    """Return an HTML table of the tests with these `ids`: unfinished first, then newest first."""
    if not ids:
        return ""
    runs = Run.objects.filter(public.SHOWN_TESTS, pk__in=ids).with_stages()
    rows = []
    for run in sorted(runs, key=lambda run: (run.status not in Run.UNFINISHED, -run.pk)):
        title = link(page.link(public.path_of_test(run.pk)), _title(run))
        subject = _subject(run.gate.new) if hasattr(run, "gate") else ""
        test = run.stage.experiment
        is_scored = isinstance(test, StrengthTest) and not run.is_aborted
        figures = _cells(run.test) if is_scored else ("", "", f"{run.stage.counted:,}")
        named = _title_cell(title, subject, figures)
        rows.append((run.pk, named, badge(_state(run)), *figures, wording.day(run.created_at)))
    return table("tests", _COLUMNS, rows)


def _title_cell(title: str, subject: str, figures: tuple[str, str, str]) -> str:
    """Return the title cell of a test's or a patch's row.

    On a phone, the cell also shows the games and the LLR, whose columns are hidden there.
    """
    _, llr, played = figures
    progress = tag("small", f"{played} games", *([", LLR ", llr] if llr else []), class_="narrow")
    return tag("span", title, tag("small", subject) if subject else "", progress)


def _cells(test: StrengthTest) -> tuple[str, str, str]:
    """Return the Elo, LLR and games cells of `test`, for the columns `_FIGURES`."""
    llr = ""
    if isinstance(test, SprtTest):
        llr = tag("span", wording.signed(test.llr, 2), _gauge(test))
    return _elo(test), llr, f"{test.state.games:,}"


def _elo(test: StrengthTest) -> str:
    """Return HTML with the test's Elo estimate and its 95% error, or "" if it has no estimate."""
    if not (found := test.state.estimate):
        return ""
    error = "∞" if found.error95 is None else f"{found.error95:.1f}"
    return tag("span", wording.signed(found.elo, 1), " ", tag("small", f"±{error}"))


def _gauge(test: SprtTest) -> SafeString:
    """Return an HTML bar that grows from the middle toward the bound on the LLR's side."""
    share = min(test.llr / (test.sprt.upper if test.llr > 0 else test.sprt.lower), 1)
    bar = tag("i", class_="up" if test.llr > 0 else "down", style=f"width: {50 * share:.0f}%")
    return tag("span", bar, class_="gauge")


def _title(run: Run) -> str:
    if run.kind == Run.Kind.SCREEN:
        return f"Screen of {count(len(run.screen.patches), 'patch')} on {run.screen.base}"
    if run.kind == Run.Kind.TUNE:
        return f"Tuning of {run.stages[0].engines[0]}"
    return " against ".join(run.test.titles)


def _state(run: Run) -> str:
    """Return the word for a run's badge: its outcome if it has a verdict, or else its status."""
    if run.status == Run.Status.FINISHED and run.verdict:
        return run.outcome
    return "running" if run.is_active else run.listed_status


def _subject(engine: Engine) -> str:
    """Return the public subject of the engine's commit, or "" if there is none.

    Commits that the arena itself made get none, because their subjects name files and options.
    """
    build = engine.build
    return wording.subject(build.subject) if build and build.author != OWN_AUTHOR else ""


def _find(page: Page, id: int) -> Run:
    """Return the public test with this `id` in the page's pool, or raise Http404."""
    if run := Run.objects.filter(public.SHOWN_TESTS, pk=id, pool=page.pool).with_stages().first():
        return run
    raise Http404


def games_of(page: Page, id: int, before: int | None = None) -> Content:
    """Return one page of the games of test `id`. With `before`, it has the games below that ID."""
    run = _find(page, id)
    title = f"Games of {str(run).lower()}"
    return games.listing(page, title, f"test/{id}", public.games_of_test(id), before)


def page_of(page: Page, id: int) -> Content:
    """Return the page of the test with this `id`, which shows its latest stage first."""
    run = _find(page, id)
    begun = [] if run.is_aborted else run.stages[: run.stage.number]
    return Content(
        page.render(
            "test",
            "Tests",
            live=run.status in Run.UNFINISHED,
            title=_title(run),
            number=str(run),
            state=badge(_state(run)),
            started=wording.day(run.created_at),
            **_sides(page, run),
            stages=[_stage(run, stage) for stage in reversed(begun)],
            **games.preview(page, f"test/{id}", public.games_of_test(id)),
        )
    )


def _sides(page: Page, run: Run) -> dict[str, Any]:
    """Return the template context for a test's two engines and the link to their diff.

    It is empty for a run that has no `Gate` row.
    """
    if not hasattr(run, "gate"):
        return {}
    new, base = run.gate.new, run.gate.base
    changes = git_hosts.diff_url(new.build, base.build)
    return {
        "sides": [
            (role, link(page.engine_link(engine.pk), engine.name), _subject(engine))
            for role, engine in (("New", new), ("Base", base))
        ],
        "changes": changes if urlsplit(changes).hostname in OPEN_HOSTS else "",
    }


def _stage(run: Run, stage: Stage) -> dict[str, Any]:
    """Return the template context for one stage: its heading, settings and results."""
    test, facts = stage.experiment, _conditions(stage)
    if isinstance(test, StrengthTest):
        facts = {"Rule": test.describe(), **facts, **_alterations(test)}
        shown = _score(stage, test)
    elif isinstance(test, Screen):
        facts = {"Rule": test.describe(), **facts, "Both sides": wording.options(test.options)}
        shown = {"patches": _patches(run), "meaning": "" if test.is_single else screens.MEANING}
    else:
        # A tuning's stage is stored as passed, but it has shown no gain.
        shown = {"figures": [("Games", f"{stage.counted:,}", f"of {stage.games:,}")], "state": ""}
    several = len(run.stages) > 1
    return {
        "heading": several and f"Stage {stage.number} of {len(run.stages)}",
        "state": several and stage.outcome and badge(stage.outcome),
        "facts": [(name, text) for name, text in facts.items() if text],
    } | shown


def _conditions(stage: Stage) -> dict[str, str]:
    """Return the public playing conditions of `stage` in words, by their labels."""
    limits = search_limit(stage.conditions)
    others = {name: v for name, v in notable(stage.conditions).items() if name not in limits}
    book = Book.objects.filter(pk=stage.conditions.get("book", 0)).first()
    with_own_limit = (engine for engine in verdicts.engines(stage) if engine.limit)
    return {
        "Conditions": wording.conditions(verdicts.played_limit(stage) | others),
        "Own limits": "; ".join(
            f"{engine.name} at {wording.conditions(engine.limit)}" for engine in with_own_limit
        ),
        "Book": wording.book(book) if book else "",
    }


def _alterations(test: StrengthTest) -> dict[str, str]:
    """Return the test's options, odds, forfeits, repeats and doubts in words, by their labels.

    A doubt is a sentence that says why forfeits spoil the verdict. Some texts may be empty.
    """
    both, new, base = test.options_by_side
    options = map(wording.options, (both, [*new, *test.new.tuned], [*base, *test.base.tuned]))
    facts = dict(zip(("Both sides", "New side", "Base"), options, strict=True))
    score = test.state
    if test.new.odds:
        facts["Odds"] = f"{test.new.odds:g} times the time or the nodes, for the new side"
    if score.new_forfeits or score.base_forfeits:
        facts["Forfeits"] = (
            f"{score.new_forfeits:,} by the new side, {score.base_forfeits:,} by the base"
        )
    if score.repeats:
        facts["Repeats"] = f"{score.repeats:,} games repeat another, and are not evidence"
    return facts | {"Doubt": test.doubt}


def _score(stage: Stage, test: StrengthTest) -> dict[str, Any]:
    """Return the template context for a stage's figures, LLR chart and pentanomial counts."""
    score, figures = test.state, []
    if (found := score.estimate) and (normalized := score.normalized):
        figures += [
            ("Elo", wording.signed(found.elo, 1), f"95%: {found.interval()}"),
            ("LOS", f"{found.los:.1%}", f"nElo {wording.signed(normalized.elo, 1)}"),
        ]
    if isinstance(test, SprtTest):
        bounds = f"between {test.sprt.lower:.2f} and {test.sprt.upper:.2f}"
        figures.append(("LLR", wording.signed(test.llr, 2), bounds))
    elif score.win_rate is not None:
        figures.append(("Score", f"{score.win_rate:.1%}", f"{test.games:,} games planned"))
    path = charts.llr_path(stage) if score.games else None
    most = max(score.pentanomial)
    pairs = zip(("0", "½", "1", "1½", "2"), score.pentanomial, strict=True)
    return {
        "figures": [*figures, ("Games", f"{score.games:,}", str(score))],
        "path": path and drawing.draw(path),
        "pairs": most and [(points, f"{n:,}", round(100 * n / most)) for points, n in pairs],
    }


def _patches(run: Run) -> str:
    """Return an HTML table of a screen's patches and their results."""
    rows = []
    for line in screens.lines(run):
        patch = line.patch
        name = wording.option(*patch.option) if patch.option else patch.name
        figures = _cells(line.test)
        named = _title_cell(name, wording.subject(patch.subject), figures)
        rows.append((line.number, named, badge(line.state), *figures))
    columns = (Column("#", "n quiet"), Column("Patch", "name"), Column("State"), *_FIGURES)
    return table("patches", columns, rows)
