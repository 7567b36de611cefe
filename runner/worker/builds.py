"""Build an engine from a commit's tree, once on each host, and verify its bench count."""

import fcntl
import hashlib
import json
import shutil
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

from registry.errors import ConflictError
from registry.games.outcomes import Termination
from registry.inputs.text import printable
from registry.programs import bench, commandline
from registry.services import digests
from runner.games.errors import EngineError, MissingError
from runner.games.process.channel import Channel
from runner.games.process.poller import ProcessPoller, Stop
from runner.games.process.transcript import shorten
from runner.job import File, Recipe, Seat
from runner.messages import BenchFinding

from . import build_share, files
from .build_share import BuildShare
from .slots import Slots

OUT = "arena-engine"
"""The file name that `{out}` stands for in a build command.

It cannot be a full path, because Makefiles run `./$(EXE)`.
"""
LOG_LINES = 3000
QUOTED_LINES = 20
"""How many of a build log's last lines an error message quotes."""
_WITH_STDERR = ("/bin/sh", "-c", 'exec "$@" 2>&1', "build")

Fetch = Callable[[File], Path]
Agree = Callable[[BenchFinding], BenchFinding]
"""A function that reports this host's bench count, and returns the count that all must get."""


class BuildError(ConflictError):
    """This host cannot build the engine, or the result is not the registered program."""

    def __init__(self, reason: str, log: list[str]) -> None:
        super().__init__(reason + "".join(f"\n  {line}" for line in log[-QUOTED_LINES:]))
        self.reason, self.log = reason, log

    def as_missing(self) -> MissingError:
        """Return this error as a MissingError with the build log, for declining the engine."""
        unbuilt = MissingError(self.reason)
        unbuilt.build_log = tuple(self.log or [self.reason])
        return unbuilt


@dataclass(frozen=True)
class Built:
    """The record of a finished build, which is kept as `built.json` in the build's folder."""

    directory: str
    out: str
    """The path of the program that `{out}` stands for, or "" if the build command has no `{out}`.
    """
    sha256: str
    bench: int | None
    """The node count that the bench printed, or None if the recipe has no bench."""

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """Return the build in `folder`, or None if it is unfinished, was moved, or has changed."""
        with suppress(OSError, ValueError):
            built = cls(**json.loads((folder / "built.json").read_text()))
            in_place = Path(built.directory).is_relative_to(folder)
            if in_place and (not built.out or digests.of(Path(built.out)).sha256 == built.sha256):
                return built
        return None


def cached(seat: Seat, home: Path) -> Built | None:
    """Return this host's intact build for `seat`, or None if it has to be built."""
    return Built.read(_folder(seat, home))


def built_seat(
    seat: Seat,
    home: Path,
    fetch: Fetch,
    agree: Agree,
    stop: Callable[[], Stop],
    host: Slots | None = None,
) -> Seat:
    """Build the program of `seat` unless it is cached, and return the seat that runs the build.

    A seat without a recipe is returned unchanged. A worker passes its `host` slots. Raise
    BuildError if the build fails or its bench count is wrong, MissingError if this host lacks a
    tool or a file, and StoppedError if `stop` interrupts the build.
    """
    if not seat.recipe:
        return seat
    if seat.defect:
        raise BuildError(seat.defect, [])
    built = _build(seat, home, fetch, stop, host)
    try:
        _require_bench(seat, built, _folder(seat, home), agree)
    except BuildError:
        # The build is discarded, because the host may be fixed before the next attempt.
        (_folder(seat, home) / "built.json").unlink(missing_ok=True)
        raise
    placed = files.filled(seat, {"out": built.out, "dir": built.directory})
    return replace(placed, workdir=built.directory)


def _build(
    seat: Seat, home: Path, fetch: Fetch, stop: Callable[[], Stop], host: Slots | None
) -> Built:
    """Return the cached build for `seat`, or build it.

    Only one process builds a recipe at a time.
    """
    asked_at = time.time()
    if built := cached(seat, home):
        return built
    folder = _folder(seat, home)
    failure = folder.with_suffix(".failed")
    with (
        ProcessPoller(stop) as poller,
        build_share.taken(host, poller, seat.built_as) as share,
        _locked(folder, poller),
    ):
        if built := cached(seat, home):
            return built
        # The processes that waited for a build share its failure. A later request tries again.
        if failure.exists() and (failed := json.loads(failure.read_text()))["at"] >= asked_at:
            raise BuildError(failed["reason"], failed["log"])
        try:
            return _Builder(seat, folder, poller, fetch, share).make()
        except BaseException as error:
            poller.kill_all_but([])
            shutil.rmtree(folder, ignore_errors=True)
            if isinstance(error, BuildError):
                failed = {"at": time.time(), "reason": error.reason, "log": error.log}
                failure.with_suffix(".new").write_text(json.dumps(failed))
                failure.with_suffix(".new").replace(failure)
            raise


def _require_bench(seat: Seat, built: Built, folder: Path, agree: Agree) -> None:
    """Raise BuildError unless the build's bench count is the one that all hosts must get.

    If no count is known yet, `agree` reports this one, which may then become the count for all. A
    build without a bench passes.
    """
    assert seat.recipe
    expected, origin = seat.recipe.bench, seat.recipe.bench_origin
    if built.bench in (None, expected):
        return
    # Release 0.2 may have misread the count in `built`, or the one that is expected.
    output = f"\n{(folder / 'build.log').read_text()}".rpartition("\n$ ")[2].splitlines()[1:]
    nodes = bench.printed(output) or built.bench or 0
    if expected is None or (origin.endswith(bench.OLD_READING) and bench.was_misread(output)):
        agreed = agree(BenchFinding(seat.engine, nodes, tree=seat.recipe.tree))
        expected, origin = agreed.nodes, agreed.origin
    if nodes != expected:
        raise BuildError(
            f"The bench of {seat.built_as} counts {nodes} nodes here, but {origin} has "
            f"{expected}. So this is not the program that was meant, or it is not deterministic.",
            [],
        )


def _folder(seat: Seat, home: Path) -> Path:
    """Return the folder for the build of `seat`, named by a hash of the recipe's inputs."""
    assert seat.recipe
    inputs = replace(seat.recipe, deadline=0, bench=None, bench_origin="")
    key = hashlib.sha256(json.dumps(asdict(inputs), sort_keys=True).encode()).hexdigest()
    return home / "builds" / key


@contextmanager
def _locked(folder: Path, poller: ProcessPoller) -> Iterator[None]:
    """Wait for the exclusive lock on a build's `folder`, and hold it during the `with` block."""
    folder.parent.mkdir(mode=0o700, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            poller.pause(0.1)
        yield


class _Builder:
    """One attempt to build a recipe.

    It builds in the final folder, because a program may remember the paths of its files.
    """

    def __init__(
        self, seat: Seat, folder: Path, poller: ProcessPoller, fetch: Fetch, share: BuildShare
    ) -> None:
        assert seat.recipe
        self.seat, self.folder, self.poller, self.fetch = seat, folder, poller, fetch
        self.recipe: Recipe = seat.recipe
        self.share = share
        self.log: deque[str] = deque(maxlen=LOG_LINES)
        poller.env = commandline.outside_repository(poller.env)

    def make(self) -> Built:
        """Unpack the tree, run the build and the bench, and write `built.json`.

        Return the build. Whatever the build's folder held before is deleted.
        """
        recipe, tree = self.recipe, self.folder / "tree"
        packed = files.local_path(File("tree.tar.gz", recipe.tree), self.fetch)
        values = {
            f"artifact:{name}": str(files.local_path(File(name, sha256), self.fetch))
            for name, sha256 in recipe.files.items()
        }
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(mode=0o700)
        # Git stops its search at this file, so it never finds a repository around the arena.
        (self.folder / ".git").write_text("gitdir: outside-the-commit\n")
        tree.mkdir()
        self.until = self.poller.now() + recipe.deadline
        self._run("unpacking", "tar -xzof {tree}", {"tree": str(packed)}, tree)
        self.log.clear()
        if not (directory := tree / recipe.directory).is_dir():
            raise self._failed("build", f"its tree has no directory {recipe.directory}")
        values |= {"dir": str(directory), "out": OUT}
        if recipe.build_command:
            self._run("build", recipe.build_command, values, directory)
        values["out"] = out = self._out(tree, directory)
        program = commandline.fill(self.seat.argv[0], values)
        if program.startswith(str(tree)) and not Path(program).is_file():
            raise self._failed("build", f"it made no file {Path(program).relative_to(tree)}")
        nodes = None
        if recipe.bench_command:
            nodes = bench.printed(self._run("bench", recipe.bench_command, values, directory))
            if nodes is None:
                raise self._failed("bench", "it printed no count, such as `Nodes searched: 1234`")
        built = Built(str(directory), out, digests.of(Path(out)).sha256 if out else "", nodes)
        (self.folder / "build.log").write_text("\n".join([*self.log, ""]))
        (self.folder / "built.json").write_text(json.dumps(asdict(built)))
        return built

    def _out(self, tree: Path, directory: Path) -> str:
        """Return the path of the program that `{out}` stands for, or "" if the command has none.

        The whole tree is searched, because `make -C src` leaves the program in another directory.
        """
        if "{out}" not in self.recipe.build_command:
            return ""
        for path in (directory / OUT, *sorted(tree.rglob(OUT))):
            if path.is_file():
                return str(path)
        raise self._failed("build", f"it made no file {OUT}, which is what {{out}} stands for")

    def _run(self, what: str, command: str, values: dict[str, str], directory: Path) -> list[str]:
        """Run `command` with `values` in its placeholders, and return its last lines of output.

        `what` names the step in messages. Raise BuildError if the command fails or times out.
        """
        argv = [commandline.fill(word, values) for word in commandline.split(command)]
        if "/" not in argv[0] and not shutil.which(argv[0]):
            raise MissingError(f"its {what} needs the program {argv[0]}, which was not found")
        self.log.append(f"$ {commandline.join(argv)}")
        process = self.poller.spawn([*_WITH_STDERR, *argv], str(directory))
        process.wraps_lines = True
        process.close_stdin()
        output: deque[str] = deque(maxlen=LOG_LINES)
        problem = ""
        try:
            for line in self._lines(Channel(self.poller, process, what)):
                output.append(printable(shorten(line, 1000)))
        except EngineError as ended:
            if ended.termination is Termination.CRASH:
                self.poller.await_exit(process, self.until - self.poller.now())
            else:
                problem = f"it {ended}"
        self.log += output
        if not problem and process.exit_code() is None:
            problem = f"it did not finish in {self.recipe.deadline:g} s"
        elif not problem and process.exit_code():
            problem = f"it {process.describe_exit()}"
        self.poller.kill(process)
        if problem:
            self.poller.rule_out_shutdown()
            raise self._failed(what, problem)
        return list(output)

    def _lines(self, channel: Channel) -> Iterator[str]:
        """Yield the command's output until the deadline, and make way for timed games meanwhile."""
        while (now := self.poller.now()) < self.until:
            self.share.lower_priority(channel.process)
            yield from channel.lines(min(now + build_share.LOOK_SECONDS, self.until))

    def _failed(self, what: str, problem: str) -> BuildError:
        return BuildError(f"The {what} of {self.seat.built_as} failed: {problem}.", list(self.log))
