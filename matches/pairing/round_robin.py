"""A round's pairings in an order that keeps every player busy: the circle method."""


def size(players: int, *, gauntlet: bool) -> int:
    return players - 1 if gauntlet else players * (players - 1) // 2


def pairing(players: int, number: int, *, gauntlet: bool) -> tuple[int, int]:
    """The places of pairing `number`'s two players. In a gauntlet, the first meets all others."""
    if gauntlet:
        return 0, number + 1
    circle = players if players % 2 else players - 1
    turn, step = divmod(number, players // 2)
    if players % 2:
        step += 1
    elif not step:
        return turn, circle
    return (turn + step) % circle, (turn - step) % circle
