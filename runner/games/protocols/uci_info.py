"""What a UCI engine tells about its search, in `info` and `bestmove` lines."""

import re

from runner.games.moves import Score

_SCORE_VALUE = re.compile(r"[-+]?[0-9]{1,9}\b")
_MOVE_WITHOUT_SPACE = re.compile(r"bestmove[a-h][1-8]")
_NODES = re.compile(r"nodes\s+([0-9]{1,18})")
_UNREAD_CHARACTERS = 65536


def best_move(line: str) -> list[str] | None:
    """The move of a line that ends a search, if it has one; None for any other line."""
    words = line.split(maxsplit=2)
    if words[:1] == ["bestmove"]:
        return words[1:2]
    # `bestmovee2e4` is no move, but nothing better will follow it.
    return words[:1] if _MOVE_WITHOUT_SPACE.match(line) else None


def reports_over(line: str, nodes: int) -> bool:
    """Whether an `info` line counts more nodes. The pattern spares most lines the parsing."""
    found = _NODES.search(line)
    return found is not None and int(found[1]) > nodes and (Info(line).count("nodes") or 0) > nodes


def most_nodes(text: str) -> int:
    """Return the largest count of nodes that seems to be in these lines."""
    return max(map(int, _NODES.findall(text)), default=0)


class Info:
    """One line, read as words: fields come in any order, and `string` takes the rest."""

    def __init__(self, line: str) -> None:
        self.line = line
        words = line.split()
        if words[:1] != ["info"]:
            words = []
        elif "string" in line and "string" in words:
            del words[words.index("string") :]
        self.is_bound = "bound" in line and ("lowerbound" in words or "upperbound" in words)
        # Read from the end, so that the first of two equal words counts.
        words.reverse()
        self._word_after = dict(zip(words, ["", *words], strict=False))

    def count(self, name: str) -> int | None:
        word = self._word_after.get(name, "")
        return int(word) if word.isdecimal() and len(word) <= 18 else None

    def score(self) -> Score | None:
        """None also for the score of a line other than the best."""
        after = self._word_after
        if "score" not in after or (self.count("multipv") or 1) > 1:
            return None
        if found := _SCORE_VALUE.match(after.get("cp", "")):
            return Score(int(found[0]))
        found = _SCORE_VALUE.match(after.get("mate", ""))
        return Score(int(found[0]), mate=True) if found else None


class SearchInfo:
    """The outcome of one search's lines: its last exact score, or else its last bound, and its
    last node count. Lines are read late and from the end, so most are never parsed."""

    def __init__(self) -> None:
        self.score: Score | None = None
        self.scored: Info | None = None
        self.counted: Info | None = None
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
        """The depth is that of the score; the nodes and their rate are the latest."""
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
