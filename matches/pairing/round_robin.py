"""The pairings of one round of a round robin or a gauntlet.

A round robin is ordered by the circle method, which keeps every player busy.
"""


def size(players: int, *, gauntlet: bool) -> int:
    """Return the number of pairings in one round among this many `players`."""
    return players - 1 if gauntlet else players * (players - 1) // 2


def pairing(players: int, number: int, *, gauntlet: bool) -> tuple[int, int]:
    """Return the indexes of the two players in a round's pairing `number`, both counted from 0.

    In a gauntlet, player 0 meets each of the others.
    """
    if gauntlet:
        return 0, number + 1
    circle = players if players % 2 else players - 1
    turn, step = divmod(number, players // 2)
    if players % 2:
        step += 1
    elif not step:
        return turn, circle
    return (turn + step) % circle, (turn - step) % circle
