"""Parses the `info` and `bestmove` lines of a UCI engine's search."""

import re

from runner.games.moves import Score

_SCORE_VALUE = re.compile(r"[-+]?[0-9]{1,9}\b")
_MOVE_WITHOUT_SPACE = re.compile(r"bestmove[a-h][1-8]")
_NODES = re.compile(r"nodes\s+([0-9]{1,18})")
_UNREAD_CHARACTERS = 65536


def best_move(line: str) -> list[str] | None:
    """Return the move of a `bestmove` line as a list, which is empty if the line has no move.

    Return None for any other line.
    """
    words = line.split(maxsplit=2)
    if words[:1] == ["bestmove"]:
        return words[1:2]
    # `bestmovee2e4` is malformed, but no better line will follow. It is returned as the move, so
    # that the engine loses by an illegal move instead of a timeout.
    return words[:1] if _MOVE_WITHOUT_SPACE.match(line) else None


def reports_over(line: str, nodes: int) -> bool:
    """Return whether the `info` line reports more than `nodes` nodes.

    A cheap regular expression rules out most lines before they are parsed.
    """
    found = _NODES.search(line)
    return found is not None and int(found[1]) > nodes and (Info(line).count("nodes") or 0) > nodes


def most_nodes(text: str) -> int:
    """Return the largest number after the word `nodes` in `text`, without parsing its lines."""
    return max(map(int, _NODES.findall(text)), default=0)


class Info:
    """One parsed `info` line. Fields may come in any order, and text after `string` is ignored."""

    def __init__(self, line: str) -> None:
        self.line = line
        words = line.split()
        if words[:1] != ["info"]:
            words = []
        elif "string" in line and "string" in words:
            del words[words.index("string") :]
        self.is_bound = "bound" in line and ("lowerbound" in words or "upperbound" in words)
        # The words are reversed so that, if a word occurs twice, its first occurrence wins.
        words.reverse()
        self._word_after = dict(zip(words, ["", *words], strict=False))

    def count(self, name: str) -> int | None:
        """Return the whole number in the field `name`, or None if the line has no such number."""
        word = self._word_after.get(name, "")
        return int(word) if word.isdecimal() and len(word) <= 18 else None

    def score(self) -> Score | None:
        """Return the score, or None if the line has none or its `multipv` is above 1."""
        after = self._word_after
        if "score" not in after or (self.count("multipv") or 1) > 1:
            return None
        if found := _SCORE_VALUE.match(after.get("cp", "")):
            return Score(int(found[0]))
        found = _SCORE_VALUE.match(after.get("mate", ""))
        return Score(int(found[0]), mate=True) if found else None


class SearchInfo:
    """The final score and node count of one search, taken from its `info` lines.

    The score is the last exact one, or the last bound if none is exact. Lines are buffered and then
    read backwards, so most of them are never parsed.
    """

    def __init__(self) -> None:
        self.score: Score | None = None
        self.scored: Info | None = None
        """The line that `score` comes from."""
        self.counted: Info | None = None
        """The last line with a node count."""
        self._unread: list[str] = []
        self._size = 0

    def add(self, line: str) -> None:
        self._unread.append(line)
        self._size += len(line)
        if self._size > _UNREAD_CHARACTERS:
            self.read()

    def read(self) -> None:
        """Bring `score`, `scored` and `counted` up to date."""
        need_count, need_exact, need_bound = True, True, not self.scored or self.scored.is_bound
        for line in reversed(self._unread):
            if not ((need_exact and "score" in line) or (need_count and "nodes" in line)):
                continue
            info = Info(line)
            if need_count and info.count("nodes") is not None:
                self.counted, need_count = info, False
            wanted = need_bound if info.is_bound else need_exact
            if wanted and (score := info.score()):
                self.score, self.scored = score, info
                need_exact, need_bound = info.is_bound, False
        self._unread, self._size = [], 0

    def metrics(self) -> dict[str, str]:
        """Return the score with its depth, and the latest node count and speed, as far as known."""
        found = {}
        if self.scored:
            found["engine_score"] = str(self.score)
            if (depth := self.scored.count("depth")) is not None:
                found["depth"] = str(depth)
        for name in ("nodes", "nps"):
            for info in (self.counted, self.scored):
                if info and (number := info.count(name)) is not None:
                    found[name] = str(number)
                    break
        return found
