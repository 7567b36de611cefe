"""The public lists of games, and each game's page and PGN."""

import json
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from django.http import Http404
from django.utils.safestring import SafeString

from arena.admin import boards
from arena.public import records, wording
from arena.public.page import Content, Page
from arena.public.tables import Column, link, table, tag
from matches.models import Match
from matches.selectors import public
from registry.conditions import search_limit
from registry.formats import scoresheet
from registry.games.outcomes import PGN_RESULT, SIDES

PAGE_SIZE = 50
LATEST = 10
"""How many of the latest games or tests a preview on another page shows."""
GAME_SECONDS = 10
"""For how long a game's page and PGN are cached."""
_RESULTS = {"white": "1\N{EN DASH}0", "black": "0\N{EN DASH}1", "draw": "½\N{EN DASH}½"}
_LISTED = (
    *("id", "white", "black", "white__name", "black__name"),
    *("kind", "result", "termination", "played_on", "reported_at", "altered", "setup"),
)
# Building these queries takes longer than running them, so they are built once.
_ROWS = Match.objects.order_by("-pk").values(*_LISTED)
SHOWN = Match.objects.filter(public.SHOWN_GAMES).values(
    *_LISTED,
    *("run", "run__kind", "ordinal", "exclusion", "rating_list"),
    *("record__given_pgn", "record__sheet", "record__boards"),
)
"""The public games, with all the fields that a game's page and PGN are made from."""
_COLUMNS = (
    Column("Game", "n wide"),
    Column("White", "side"),
    Column("Result", "result"),
    Column("Black", "side"),
    Column("Ending", "quiet wide"),
    Column("Date", "quiet date wide"),
)

Game = dict[str, Any]
"""One match's fields, as a row of `SHOWN` or of `_ROWS`."""


def path_of(match_id: int, suffix: str = "html") -> str:
    """Return the path of a game's page, or of its PGN, within the pool's pages."""
    return f"games/{match_id}.{suffix}"


def is_path(path: str) -> bool:
    """Return whether `path` is the page or PGN of a single game, and not a list of games."""
    return path.startswith("games/") and path.count("/") == 1


def of_pool(page: Page, before: int | None = None) -> Content:
    """Return one page of all the pool's games. With `before`, it has the games below that ID."""
    return listing(page, "Games", "all", public.games_of_pool(page.pool), before)


def listing(
    page: Page, title: str, folder: str, sources: Sequence[public.Source], before: int | None
) -> Content:
    """Return one page of the list of games at `games/FOLDER/`.

    The games come from the querysets in `sources`. With `before`, only lower IDs are listed.
    """
    found = page.id_page(sources, public.SHOWN_GAMES, PAGE_SIZE, before, page.oldest_game)
    return Content(
        page.render(
            "listing",
            "Games",
            title=title,
            table=_table(page, found.ids),
            newest=before is not None and page.link(f"games/{folder}/latest.html"),
            older=found.older and page.link(f"games/{folder}/before-{found.older}.html"),
            is_cut=page.oldest_game and not found.older,
        )
    )


def preview(page: Page, folder: str, sources: Sequence[public.Source]) -> dict[str, Any]:
    """Return the template context for the latest few games in `sources`.

    It also has a link to the full list at `games/FOLDER/`, if there are more games.
    """
    found = public.latest(
        sources, public.SHOWN_GAMES, LATEST, oldest=page.oldest_game, is_bounded=not page.is_static
    )
    more = found.older and page.link(f"games/{folder}/latest.html")
    return {"games": _table(page, found.ids), "more_games": more}


def _table(page: Page, ids: Sequence[int]) -> str:
    """Return an HTML table of the games with these `ids`, newest first."""
    rows = []
    for game in _ROWS.filter(pk__in=ids):
        address = page.link(path_of(game["id"]))
        white, black = (_player(page, game, side) for side in SIDES)
        result = link(address, _RESULTS[game["result"]])
        ending = wording.ending(game["termination"])
        rows.append((link(address, game["id"]), white, result, black, ending, _day(game)))
    return table("games", _COLUMNS, rows)


def _day(game: Game) -> str:
    """Return the day on which `game` was played, or "" for an imported game without a date."""
    if game["played_on"] or game["kind"] == Match.Kind.IMPORTED:
        return str(game["played_on"] or "")
    return wording.day(game["reported_at"])


def _name(game: Game, side: str) -> str:
    """Return the name of the player on `side`, with its role if a test altered the players."""
    role = f" ({game['setup'][side]['role']})" if game["altered"] else ""
    return f"{game[f'{side}__name']}{role}"


def _player(page: Page, game: Game, side: str) -> SafeString:
    """Return a link to the engine on `side`, in bold if it won."""
    named = link(page.engine_link(game[side]), _name(game, side))
    return tag("b", named) if game["result"] == side else named


def find(page: Page, id: int) -> Game:
    """Return the public game with this `id` in the page's pool.

    Raise Http404 for a game that is not public, just as for a game that does not exist.
    """
    for game in SHOWN.filter(pk=id, pool=page.pool.pk).order_by():
        return dict(game)
    raise Http404


def page_of(page: Page, id: int) -> Content:
    """Return the page of the game with this `id`."""
    game = find(page, id)
    return Content(as_page(page, game, record_of(page, game)), GAME_SECONDS)


def pgn_of(page: Page, id: int) -> Content:
    """Return the PGN of the game `id` in the page's pool. Raise Http404 unless it is public."""
    game = find(page, id)
    return Content(as_pgn(page, game, record_of(page, game)), GAME_SECONDS)


def record_of(page: Page, game: Game) -> records.Record:
    """Parse the stored record of `game`, and return the part that may be shown publicly."""
    stored = scoresheet.pgn_of(game["record__given_pgn"], game["record__sheet"])
    return records.read(page.pool.game, stored)


def as_pgn(page: Page, game: Game, record: records.Record) -> str:
    """Return the public PGN of `game`, with the moves of `record`."""
    known = {
        "Event": page.pool.name,
        "Site": "?",
        "Date": _day(game).replace("-", ".") or "????.??.??",
        "Round": "?" if game["kind"] == Match.Kind.IMPORTED else str(game["ordinal"]),
        "White": _name(game, "white"),
        "Black": _name(game, "black"),
        "Result": PGN_RESULT[game["result"]],
    }
    return record.pgn(known)


def as_page(page: Page, game: Game, record: records.Record) -> str:
    """Return the HTML of the page that replays `game`."""
    is_test = game["run__kind"] in public.TEST_KINDS
    facts = (
        wording.ending(game["termination"]).capitalize(),
        _limits(game),
        _day(game),
        "Excluded from the ratings" if game["exclusion"] else "",
    )
    return page.render(
        "game",
        "Games",
        title=f"{_name(game, 'white')} \N{EN DASH} {_name(game, 'black')}",
        id=str(game["id"]),
        result=_RESULTS[game["result"]],
        facts=" · ".join(filter(None, facts)),
        white=_player(page, game, "white"),
        black=_player(page, game, "black"),
        test=is_test and link(page.link(public.path_of_test(game["run"])), f"Test {game['run']}"),
        board=record.board,
        start=record.start,
        moves=_buttons(record.moves, "changes" if record.board == "chess" else "position"),
        multiverse=boards.multiverse(game["record__boards"] or []),
        pgn=as_pgn(page, game, record),
        download=page.link(path_of(game["id"], "pgn")),
    )


def _limits(game: Game) -> str:
    """Return the game's search limit in words, or both sides' limits if they differ.

    The text is empty if no limit is known.
    """
    usual = search_limit(json.loads(game["rating_list"] or "{}"))
    limits = (game["setup"].get(side, {}).get("limit") or usual for side in SIDES)
    return " against ".join(dict.fromkeys(filter(None, map(wording.conditions, limits))))


def _buttons(moves: Iterable[records.Move], attribute: str) -> SafeString:
    """Return an HTML button for each move, with its `position` in the given data `attribute`."""
    return SafeString(
        "".join(
            f'<button data-{attribute}="{escape(move.position)}" data-move="{move.squares}" '
            f'title="{escape(move.comment)}">{escape(move.name)}</button>'
            for move in moves
        )
    )
