"""Gets engines ready for a game and sees them off after it, keeping some for the next one."""

from collections.abc import Mapping

from .channel import Channel
from .client import Client
from .table import Table
from .values import EngineError, MissingError, Setup

BENCH_SIZE = 4


class NotSeatedError(Exception):
    def __init__(self, side: str, error: EngineError) -> None:
        super().__init__(str(error))
        self.side = side


class Seating:
    """A worker's engines: those in the game, and the healthy ones on the bench."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.seated: dict[str, Client] = {}
        self._bench: list[Client] = []

    def seat(
        self, kind: type[Client], setup: Setup, sides: tuple[str, ...]
    ) -> Mapping[str, Client]:
        """Raises NotSeatedError, or MissingError, naming the side."""
        side, fresh = "", []
        try:
            for side in sides:
                if not self._from_bench(kind, setup, side):
                    player = setup.player(side)
                    process = self.table.spawn(player.argv, player.workdir)
                    self.seated[side] = kind(Channel(self.table, process, side), player, setup)
                    self.seated[side].greet()
                    fresh.append(side)
            for side in fresh:
                deadline = self.table.now() + setup.deadlines.start
                self.seated[side].configure(deadline)
                self.seated[side].new_game(deadline)
        except EngineError as error:
            engine = self.seated.get(side)
            raise NotSeatedError(side, engine.quoted(error) if engine else error) from None
        except MissingError as error:
            raise MissingError(str(error), side) from None
        return self.seated

    def release(self, *, keep: tuple[str, ...] = ()) -> None:
        """End the game for its engines. The sides in `keep` are healthy and go to the bench."""
        leaving: list[Client] = []
        for side, engine in self.seated.items():
            stays = side in keep and not engine.player.learns
            (self._bench if stays else leaving).append(engine)
        self.seated = {}
        leaving += self._bench[:-BENCH_SIZE]
        del self._bench[:-BENCH_SIZE]
        self._dismiss(leaving)

    def clear_bench(self) -> None:
        leaving, self._bench = self._bench, []
        self._dismiss(leaving)

    def _dismiss(self, engines: list[Client]) -> None:
        for engine in engines:
            engine.channel.send("quit")
            engine.channel.process.close_stdin()
        for engine in engines:
            deadlines, learns = engine.setup.deadlines, engine.player.learns
            patience = max(deadlines.grace, deadlines.quit) if learns else deadlines.grace
            self.table.await_exit(engine.channel.process, patience, learns=learns)
            for line in engine.channel.process.stderr_tail():
                self.table.log.add(f"{engine.channel.label} stderr:", line)
        self.table.kill_all_but(engine.channel.process for engine in self._bench)

    def _from_bench(self, kind: type[Client], setup: Setup, side: str) -> bool:
        wanted = (kind, setup.player(side), setup.chess960)
        fitting = (e for e in self._bench if (type(e), e.player, e.setup.chess960) == wanted)
        if not setup.reuse_engines or not (engine := next(fitting, None)):
            return False
        self._bench.remove(engine)
        engine.setup, engine.channel.label = setup, side
        try:
            engine.discard()
            engine.new_game(self.table.now() + setup.deadlines.start)
        except EngineError:
            # It broke down after its last game, which must not cost it this one.
            self.table.kill(engine.channel.process)
            return False
        self.seated[side] = engine
        return True
