"""Read and write shards of self-play games, and convert them to formats for training.

A shard is the games that a worker reports at once: a gzip file of JSON lines, with one game on each
line. docs/reference/files.md has the keys.
"""

import gzip
import hashlib
import json
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

from registry.errors import InvalidError, UnavailableError
from registry.formats import scoresheet
from registry.formats.pgn import CHESS960, write_tags
from registry.formats.source import MAX_RECORD_BYTES
from registry.games.outcomes import LARGEST_SCORE, MATE

if TYPE_CHECKING:
    import chess

FORMATS = ("jsonl", "text", "pgn")
FULL_SHARD_BYTES = 8 * 1024**2
"""A shard takes no further game once its lines have this size."""
MOST_CAUSES = 3
"""A run stores the causes of at most this many discarded games."""
_PGN_RESULTS = {1: "1-0", 0.5: "1/2-1/2", 0: "0-1"}


class NoScoresError(InvalidError):
    """A shard has no score at all, so it cannot be written in the format `text`."""


def pack(lines: Iterable[str]) -> bytes:
    """Return a shard made of `lines`, each of which is one game in JSON."""
    return gzip.compress("".join(f"{line}\n" for line in lines).encode(), 6, mtime=0)


def count_games(shard: bytes) -> int:
    """Return the number of games in a shard. Raise InvalidError if it is damaged or too large."""
    most = FULL_SHARD_BYTES + MAX_RECORD_BYTES
    try:
        text = gzip.GzipFile(fileobj=BytesIO(shard)).read(most + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidError(f"The shard is damaged: {error}.") from None
    if len(text) > most or text[-1:] not in (b"", b"\n"):
        raise InvalidError("The shard is too large, or ends within a game.")
    return text.count(b"\n")


def games_in(shard: bytes) -> Iterator[dict[str, Any]]:
    with gzip.open(BytesIO(shard)) as lines:
        yield from map(json.loads, lines)


def digest(shard: bytes) -> str:
    return hashlib.sha256(shard).hexdigest()


@dataclass(frozen=True)
class Folder:
    """An output directory for self-play games, which gets one file in `format` for each shard."""

    path: str
    format: str = "jsonl"
    all_positions: bool = False
    """Whether the format `text` also includes positions in check, and those where a capture is
    played."""

    def require_fitting(self, game: str, *, has_scores: bool) -> None:
        """Raise InvalidError if the format is unknown or cannot hold games of `game`.

        `has_scores` says whether the engine reports scores, which the format `text` needs.
        """
        if self.format not in FORMATS:
            raise InvalidError(f"The format must be one of {', '.join(FORMATS)}.")
        if self.all_positions and self.format != "text":
            raise InvalidError("--all-positions has no effect without --format text.")
        if self.format != "jsonl" and game != "chess":
            raise InvalidError(f"The format {self.format} is for chess. Use jsonl for {game}.")
        if self.format == "text" and not has_scores:
            raise InvalidError("The format text needs scores, and an agent gives none. Use jsonl.")

    def create(self) -> None:
        """Create the directory if it is missing. Raise InvalidError if it cannot be written to."""
        try:
            Path(self.path).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InvalidError(f"Cannot write to {self.path}: {error.strerror}.") from None
        if not os.access(self.path, os.W_OK):
            raise InvalidError(f"Cannot write to {self.path}: Permission denied.")

    def file_of(self, run: int, number: int, sha256: str) -> Path:
        """Return the path of the file for shard `number` of `run`.

        The name includes the shard's hash, so that two arenas can share the directory.
        """
        suffix = {"text": "all.txt" if self.all_positions else "txt"}.get(self.format, self.format)
        return Path(self.path, f"run{run}-{number:06d}-{sha256[:8]}.{suffix}")

    def content_of(self, shard: bytes) -> bytes:
        """Return `shard` converted to this folder's format.

        Raise NoScoresError if the format is `text` and none of the shard's moves has a score.
        """
        if self.format == "jsonl":
            return gzip.decompress(shard)
        if self.format == "pgn":
            return "".join(map(as_pgn, games_in(shard))).encode()
        return self._positions(shard).encode()

    def write(self, file: Path, shard: bytes) -> None:
        """Write `shard` to `file` in this folder's format. The file appears only when complete.

        Raise UnavailableError if it cannot be written, and NoScoresError as `content_of` does.
        """
        content = self.content_of(shard)
        partial = file.with_name(f".{file.name}.{os.getpid()}")
        try:
            with partial.open("wb") as written:
                written.write(content)
                written.flush()
                os.fsync(written.fileno())
            partial.replace(file)
        except OSError as error:
            kept = "The arena keeps the games, so they can be written later."
            raise UnavailableError(f"Cannot write {file}: {error.strerror}. {kept}") from None
        finally:
            # On a disk that has become read-only, this fails too and must not hide the first error.
            with suppress(OSError):
                partial.unlink()

    def _positions(self, shard: bytes) -> str:
        games = list(games_in(shard))
        scores = [score for game in games for score in game["scores"]]
        if scores and all(score is None for score in scores):
            raise NoScoresError(
                f"{games[0]['engine']} has reported no scores, which the format text needs. Its "
                "games are kept, and can be written as jsonl or pgn."
            )
        every = self.all_positions
        return "".join(line for game in games for line in as_text(game, all_positions=every))


def as_text(game: dict[str, Any], *, all_positions: bool) -> Iterator[str]:
    """Yield a line `FEN | score | result` for each position of a chess game that has a score.

    The score and the result are from White's side. Unless `all_positions` is set, positions in
    check and those where a capture is played are skipped.
    """
    board = _board(game)
    for action, score in zip(game["actions"], game["scores"], strict=True):
        move = board.parse_uci(action)
        if score is not None and (
            all_positions or not (board.is_capture(move) or board.is_check())
        ):
            yield f"{board.fen()} | {score if board.turn else -score} | {game['result']:.1f}\n"
        board.push(move)


def as_pgn(game: dict[str, Any]) -> str:
    """Return a self-play chess game as PGN, with the mover's score and depth as in `{+0.13/9}`."""
    board, result = _board(game), _PGN_RESULTS[game["result"]]
    tags = {"Event": "Self-play", "Site": "?", "Date": "????.??.??", "Round": str(game["number"])}
    tags |= {"White": game["engine"], "Black": game["engine"], "Result": result}
    if "variant" in game:
        tags["Variant"] = game["variant"]
    tags |= {"SetUp": "1", "FEN": game["opening"]}
    words: list[str] = []
    depths = game.get("depths") or [None] * len(game["actions"])
    for action, score, depth in zip(game["actions"], game["scores"], depths, strict=True):
        if board.turn or not words:
            words.append(f"{board.fullmove_number}{'.' if board.turn else '...'}")
        words.append(board.san_and_push(board.parse_uci(action)))
        if score is not None:
            words.append(f"{{{_in_pawns(score)}/{depth or 0}}}")
    return scoresheet.write(write_tags(tags), [*words, result]) + "\n"


def _in_pawns(score: int) -> str:
    if abs(score) > LARGEST_SCORE:
        return f"{'+' if score > 0 else '-'}M{MATE - abs(score)}"
    return f"{score / 100:+.2f}" if score else "0.00"


def _board(game: dict[str, Any]) -> "chess.Board":
    import chess.variant  # noqa: PLC0415 (the chess rules are slow to import)

    variant = game.get("variant", "chess")
    kind = chess.Board if variant == CHESS960 else chess.variant.find_variant(variant)
    return kind(game["opening"], chess960=variant == CHESS960)
