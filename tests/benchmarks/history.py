"""Builds a large history of games for benchmarks, with plain SQL so that it takes only seconds.

Opponents and results are random, in finalized batches of eight games. The tallies are exact. The
rating changes are not: they only match real ones in number and size.
"""

from django.core.management.color import no_style
from django.db import connection, transaction

from matches.models import Batch, GameRecord, Match, RatingChange
from registry.models import Engine, Pool

ENGINES = 200
OWN_LIST = '{"movetime":1000}'
IS_SQLITE = connection.vendor == "sqlite"
RANDOM = "abs(random())" if IS_SQLITE else "(random() * 9e15)::bigint"


def _fill(cursor, template, numbers, **columns):
    """Insert a copy of the model instance `template` for each n in the inclusive range `numbers`.

    `columns` gives SQL expressions in n for the columns that vary. Existing rows are left alone.
    """
    fields = template._meta.concrete_fields
    fixed = [
        f.get_db_prep_save(getattr(template, f.attname), connection)
        for f in fields
        if f.column not in columns
    ]
    (first, last), names = numbers, ", ".join(f'"{field.column}"' for field in fields)
    values = ", ".join(columns.get(field.column, "%s") for field in fields)
    cursor.execute(
        f"WITH RECURSIVE numbers(n) AS (SELECT CAST({first} AS bigint) UNION ALL "
        f"SELECT n + 1 FROM numbers WHERE n < {last}) "
        f"INSERT INTO {template._meta.db_table} ({names}) SELECT {values} FROM numbers "
        "WHERE true ON CONFLICT DO NOTHING",
        fixed,
    )
    for statement in connection.ops.sequence_reset_sql(no_style(), [type(template)]):
        cursor.execute(statement)


def _engine(number):
    """Return an SQL expression for an engine's ID, chosen by the SQL expression `number`."""
    return f"'e' || (({number}) %% {ENGINES})"


@transaction.atomic
def grow_to(games):
    """Add matches to the default pool until there are `games`, which should be a multiple of 8."""
    pool = Pool.objects.get_or_create(name="default", game="chess")[0]
    new = (Match.objects.count() + 1, games)
    white = "n * 2654435761 / 4096"
    black = f"{white} + 1 + (n * 40503 + n * n / 977) %% {ENGINES - 1}"
    with connection.cursor() as cursor:
        engine = Engine(pool=pool, command="./e", initial_rating=1500)
        _fill(
            cursor,
            engine,
            (1, ENGINES),
            id=_engine("n"),
            name=_engine("n"),
            rating="1200 + n * 3.01",
        )
        batch = Batch(pool=pool, status="finalized", rated=True, k_factor=32)
        _fill(cursor, batch, ((new[0] + 7) // 8, games // 8), id="n")
        match = Match(
            pool=pool,
            kind="rated",
            status="completed",
            evidence=True,
            rating_list=OWN_LIST,
            termination="checkmate",
            worker="w:1",
            white_rating_before=1500,
            black_rating_before=1500,
            opening="x" * 60,
            setup={"": "x" * 110},
        )
        _fill(
            cursor,
            match,
            new,
            id="n",
            batch_id="(n + 7) / 8",
            ordinal="n %% 8 + 1",
            fingerprint=RANDOM,
            white_id=_engine(white),
            black_id=_engine(black),
            result=f"CASE {RANDOM} %% 3 WHEN 0 THEN 'white' WHEN 1 THEN 'draw' ELSE 'black' END",
        )
        _fill(cursor, GameRecord(given_pgn="1. e4 e5 " * 40), new, id="n", match_id="n")
        change = RatingChange(delta=0)
        doubled = (2 * new[0] - 1, 2 * games)
        _fill(
            cursor,
            change,
            doubled,
            id="n",
            batch_id="(n + 15) / 16",
            engine_id=_engine("n"),
            rating_after=f"1450 + {RANDOM} %% 100",
        )
        _tally(cursor)
    Pool.objects.update(evidence_stamp=str(games))


def _tally(cursor):
    """Rebuild the pair, result and engine tallies from the matches."""
    wins, draws, losses = (
        f"count(*) FILTER (WHERE result = '{result}')" for result in ("white", "draw", "black")
    )
    matches = "matches_match NOT INDEXED" if IS_SQLITE else "matches_match"
    for table in ("pairtally", "resulttally", "enginetally"):
        cursor.execute(f"DELETE FROM matches_{table}")
    for ledger in ("rated", "fit"):
        cursor.execute(
            "INSERT INTO matches_resulttally "
            "(ledger, white_id, black_id, rating_list, white_wins, draws, black_wins) "
            f"SELECT '{ledger}', white_id, black_id, rating_list, {wins}, {draws}, {losses} "
            f"FROM {matches} GROUP BY 2, 3, 4 ORDER BY random()"
        )
    rated = """
        WITH rated AS (
            SELECT white_id, black_id, white_wins w, draws d, black_wins l,
                white_wins + draws + black_wins n
            FROM matches_resulttally WHERE ledger = 'rated'
        )
    """
    cursor.execute(
        f"{rated} INSERT INTO matches_pairtally (ledger, white_id, black_id, scheduled) "
        "SELECT 'rated', white_id, black_id, n FROM rated ORDER BY random()"
    )
    cursor.execute(
        f"""{rated}
        INSERT INTO matches_enginetally
            (ledger, engine_id, scheduled, scheduled_white, wins, draws, losses, whites, forfeits,
             voids)
        SELECT 'rated', id, sum(n), sum(whites), sum(w), sum(d), sum(l), sum(whites), 0, 0 FROM (
            SELECT white_id id, n, n whites, w, d, l FROM rated UNION ALL
            SELECT black_id, n, 0, l, d, w FROM rated
        ) sides GROUP BY id
        """
    )
