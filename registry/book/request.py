"""The settings for generating an opening book with an engine."""

from dataclasses import MISSING, dataclass

from registry.conditions import flag
from registry.errors import InvalidError
from registry.inputs.fields import declare, declared
from registry.inputs.text import require_line

DEPTH, PLIES = 8, 10


@dataclass(frozen=True)
class BookRequest:
    """A request to generate a book of openings whose scores, by an engine, lie in a range.

    Creating a request with invalid or conflicting values raises InvalidError.
    """

    engine: str = declare(MISSING, str, "ID", "the engine that scores them", names="engine")
    count: int = declare(MISSING, int, "N", "how many openings", low=1, high=1_000_000)
    name: str = declare("", str, "NAME", "the book's name")
    min_score: int = declare(90, int, "CP", "the least advantage for one side", low=0, high=2000)
    max_score: int = declare(150, int, "CP", "the most advantage for one side", low=0, high=2000)
    plies: int | None = declare(
        None, int, "N", f"the length of each opening; {PLIES} by default", low=1, high=40
    )
    depth: int | None = declare(
        None, int, "N", f"search each opening this deep; {DEPTH} by default", low=1, high=100
    )
    nodes: int | None = declare(
        None, int, "N", "search this many nodes instead", low=1, high=10**9, advanced=True
    )
    seed: int = declare(
        1, int, "N", "another seed gives another book", low=0, high=2**31 - 1, advanced=True
    )
    jobs: int = declare(1, int, "N", "engine processes at once", low=1, high=256, advanced=True)
    genfens: bool = declare(
        False, bool, "", "take the positions from the engine's `genfens` command", advanced=True
    )
    genfens_args: str = declare("", str, "TEXT", "more words for that command", advanced=True)

    def __post_init__(self) -> None:
        for name, field in declared(BookRequest).items():
            value, low, high = getattr(self, name), field.low or 0, field.high or 0
            if field.kind is int and value is not None and not low <= value <= high:
                raise InvalidError(f"{flag(name)} must be from {low} to {high:,}.", fields=[name])
        if self.name:
            require_line(self.name, "A book's name", 255)
        if self.genfens_args:
            require_line(self.genfens_args, "The text for genfens", 1000)
        if self.min_score > self.max_score:
            raise InvalidError(
                f"--min-score is {self.min_score}, which is above --max-score, {self.max_score}.",
                fields=["min_score", "max_score"],
            )
        if self.depth and self.nodes:
            raise InvalidError("Give only one of --depth and --nodes.", fields=["depth", "nodes"])
        if self.genfens and self.plies:
            problem = "With --genfens the engine chooses the moves, so --plies has no effect."
            raise InvalidError(problem, fields=["genfens", "plies"])
        if self.genfens_args and not self.genfens:
            problem = "--genfens-args has no effect without --genfens."
            raise InvalidError(problem, fields=["genfens_args", "genfens"])

    @property
    def search_depth(self) -> int | None:
        """The depth to search each opening to, or None if `nodes` limits the search."""
        return None if self.nodes else self.depth or DEPTH

    @property
    def line_plies(self) -> int:
        """The length of each opening in plies, with the default applied."""
        return self.plies or PLIES

    @property
    def score_range(self) -> str:
        return f"{self.min_score} to {self.max_score} cp"

    @property
    def book_name(self) -> str:
        """The requested name, or else a name made of the engine's ID and the score range."""
        return self.name or f"{self.engine[:200]}, {self.score_range}"

    def describe(self) -> str:
        """Return the settings that determine the book's content, as one line of text.

        An example is `sf, 90 to 150 cp at depth 8, 10 plies, seed 1`.
        """
        limit = f"{self.nodes:,} nodes" if self.nodes else f"depth {self.search_depth}"
        moves = f"genfens {self.genfens_args}" if self.genfens else f"{self.line_plies} plies"
        return f"{self.engine}, {self.score_range} at {limit}, {moves.strip()}, seed {self.seed}"
