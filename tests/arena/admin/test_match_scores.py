"""Tests of the scores on a match's page, and of the move that is marked as the turning point."""

import pytest

from arena.admin import links
from arena.admin.boards import steps
from arena.admin.move_charts import Moves
from matches.models import GameRecord
from tests.matches.play import finish, start, take

GAME = "1. e4 e5 2. Nf3 Nc6 3. Bb5 a6 4. Ba4 Nf6 5. O-O Be7"


def metrics(white, black):
    """Return a game's metrics as CSV, with the lists of scores `white` and `black`.

    Each score is in centipawns from the mover's point of view, as the referee stores it.
    """
    rows = ["color,move_number,engine_score,status"]
    for number, (first, second) in enumerate(zip(white, black, strict=True), 1):
        rows += [f"white,{number},{first},bestmove", f"black,{number},{second},bestmove"]
    return "\n".join(rows)


@pytest.mark.parametrize(
    ("result", "white", "black", "marked"),
    [
        # The largest change is toward the loser, and the winner's first lead does not last.
        ("white", [0, 300, -400, 150, 400], [0, 0, 400, -20, -300], ("3… a6", -4, 1.5)),
        ("black", [0, 0, 0, 0, 0], [0, -500, 50, 120, "M4"], ("4. Ba4", -0.5, -1.2)),
        # When the winner reports no scores, the loser's scores decide.
        ("black", [0, 0, -200, -300, -900], [""] * 5, ("2… Nc6", 0, -2)),
        # A game that is won on time from behind has no turning point.
        ("white", [0, 0, -300, -400, -500], [0, 0, 300, 400, 500], None),
        # A winner that led all along gets its largest gain, though its largest change is a loss.
        ("white", [900, 110, 150, 300, 320], [0] * 5, ("4. Ba4", 1.5, 3)),
    ],
)
def test_the_marked_move_is_the_one_after_which_the_winners_lead_lasted(
    result, white, black, marked
):
    swing = Moves(metrics(white, black), steps(GAME), chess=True, result=result).swing
    assert (swing and (swing.label, swing.before.score, swing.after.score)) == marked


def test_the_page_shows_scores_from_whites_side(pool, browser):
    start(1)
    record = "1. e4 {+0.30/5 0.1s} e5 {-0.25/5 0.1s} 2. Nf3 {+2.00/5 0.1s} Nc6 {-M3/5 0.1s} 1-0"
    finish(match := take(), "white", record=record)
    imported = browser("viewer").get(links.page_of(match)).text
    assert 'title="-0.25/5 0.1s"' in imported
    GameRecord.objects.update(given_metrics=metrics([30, 200], [-25, "-M3"]))
    page = browser("viewer").get(links.page_of(match)).text
    for comment in ("+0.30/5", "+0.25/5", "+2.00/5", "+M3/5"):
        assert f'title="{comment} 0.1s"' in page
    assert 'Turning point: <button class="link" id="swing" data-go-to="2">1… e5<' in page
