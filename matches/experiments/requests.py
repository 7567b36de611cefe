"""The base classes of requests, which hold what a user asks for when starting a run.

Each field that is made with `declare` becomes a command-line flag, a form field and a JSON key.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

from registry.errors import InvalidError
from registry.inputs.fields import declare, declared
from registry.inputs.text import require_line

from .base import Experiment

MAX_PRIORITY = 1_000_000


def require_priority(priority: int) -> int:
    """Return `priority`, or raise InvalidError if it is further than `MAX_PRIORITY` from 0."""
    if abs(priority) > MAX_PRIORITY:
        raise InvalidError(f"A priority is from -{MAX_PRIORITY:,} to {MAX_PRIORITY:,}.")
    return priority


def require_pairs(games: int) -> None:
    """Raise InvalidError unless `games` is an even number of at least 2."""
    if games < 2 or games % 2:
        raise InvalidError(f"Games are played in pairs, so give an even number, not {games}.")


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    """The fields that requests for different kinds of run have in common."""

    note: str = declare("", str, "TEXT", "what it is for")
    priority: int = declare(0, int, "N", "standing workers play higher ones first", advanced=True)

    def of_run(self) -> dict[str, Any]:
        """Validate the note and the priority, and return them as keyword arguments for a `Run`."""
        description = require_line(self.note, "The note", 2000)
        return {"description": description, "priority": require_priority(self.priority)}


@dataclass(frozen=True, kw_only=True)
class ExperimentRequest(RunRequest):
    """A request for a run whose stages are experiments."""

    KIND: ClassVar[str]
    """The kind of run that the request starts, such as `compare`. It has at most ten letters."""
    NOUN: ClassVar[str]
    """What users call such a run, such as "comparison". Its plural is the API's route."""
    ABOUT: ClassVar[str]
    """The description that the command's help and the site's form show."""
    STAGE_FIELDS: ClassVar[tuple[str, ...]] = ()
    """The names of the fields that may differ between stages. If empty, the run has one stage."""
    THEN: ClassVar[str] = "after a pass, play another stage with this preset or these changed flags"
    """The help text of `--then`, the flag that adds a stage."""
    TAKES_USUAL_PRESET: ClassVar[bool] = False
    """Whether a request that names no preset gets the default preset of its engine's source."""

    pool: str | None = declare(None, str, "NAME", "which pool; default: the engine's", names="pool")
    preset: str = declare(
        "", str, "NAME", "a named set of test settings, such as stc or simplify", names="preset"
    )
    typed: Mapping[str, Any] = field(default_factory=dict)
    """What the user typed in each field that names an engine, before NAME@REF became an ID."""
    remarks: Sequence[str] = ()
    """Notes for the user about values that were filled in automatically."""

    def fields_for_presets(self) -> Sequence[str]:
        """Return the names of the fields that a preset may fill in for the first stage.

        A preset holds the fields of a comparison's stage, so it may have more than these.
        """
        return [name for name in self.STAGE_FIELDS if name != "preset"]

    @classmethod
    def stage_request(cls) -> "type[ExperimentRequest]":
        """Return the request class that declares the fields named in `STAGE_FIELDS`.

        The flags, form fields and JSON keys of later stages are built from that class.
        """
        return cls

    @property
    def engines(self) -> list[str]:
        """The IDs of all engines that the request names. The first is the engine under test."""
        named = (n for n, about in declared(type(self)).items() if about.names == "engine")
        values = filter(None, (getattr(self, name) for name in named))
        return [id for value in values for id in ([value] if isinstance(value, str) else value)]

    def experiment(self, engines: Sequence[str]) -> Experiment:
        """Build the experiment of this request's stage, in which the IDs in `engines` play.

        This is called for each stage before the run is saved. A subclass must implement it, and
        raise an `ArenaError` if the request is invalid.
        """
        raise NotImplementedError

    def followed_by(self, changes: Mapping[str, Any]) -> Self:
        """Return the request of the next stage: this request with the fields in `changes`.

        This is called for each stage after the first, before the run is saved.
        """
        return replace(self, **changes)
