"""What a user asks a run to be. Each declared field gives a flag, a form's field and a JSON key."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

from registry.errors import InvalidError
from registry.inputs.fields import declare, declared
from registry.inputs.text import require_line

from .base import Experiment

MAX_PRIORITY = 1_000_000


def require_priority(priority: int) -> int:
    if abs(priority) > MAX_PRIORITY:
        raise InvalidError(f"A priority is from -{MAX_PRIORITY:,} to {MAX_PRIORITY:,}.")
    return priority


def require_pairs(games: int) -> None:
    if games < 2 or games % 2:
        raise InvalidError(f"Games are played in pairs, so give an even number, not {games}.")


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    note: str = declare("", str, "TEXT", "what it is for")
    priority: int = declare(0, int, "N", "standing workers play higher ones first", advanced=True)

    def of_run(self) -> dict[str, Any]:
        """Check the note and the priority, and return them as fields of a `Run`."""
        description = require_line(self.note, "The note", 2000)
        return {"description": description, "priority": require_priority(self.priority)}


@dataclass(frozen=True, kw_only=True)
class ExperimentRequest(RunRequest):
    """A request for a run whose stages are experiments."""

    KIND: ClassVar[str]
    """The run's kind, of at most ten letters."""
    NOUN: ClassVar[str]
    """What people call such a run. Its plural is the API's route."""
    ABOUT: ClassVar[str]
    OF_STAGE: ClassVar[tuple[str, ...]] = ()
    """The fields that may differ from stage to stage. Without any, the run has one stage."""
    THEN: ClassVar[str] = "a stage that follows a pass, by a preset or the flags that differ"
    """What a further stage is."""
    TAKES_USUAL_PRESET: ClassVar[bool] = False
    """Whether the preset of its engine's source holds if it names none itself."""

    pool: str | None = declare(None, str, "NAME", "default: the engine's", names="pool")
    preset: str = declare("", str, "NAME", "stored flags, such as stc or simplify", names="preset")
    typed: Mapping[str, Any] = field(default_factory=dict)
    """How each field that names an engine was typed, before NAME@REF became an ID."""
    remarks: Sequence[str] = ()
    """What the user is to be told about how the request was filled in."""

    def fields_for_presets(self) -> Sequence[str]:
        """Return the fields that a preset may fill. It has those of a comparison's stage."""
        return [name for name in self.OF_STAGE if name != "preset"]

    @classmethod
    def stage_request(cls) -> "type[ExperimentRequest]":
        """Return the class that declares the fields in `OF_STAGE`."""
        return cls

    @property
    def engines(self) -> list[str]:
        """The IDs in the fields that name engines. The first engine is the one that is tested."""
        named = (n for n, about in declared(type(self)).items() if about.names == "engine")
        values = filter(None, (getattr(self, name) for name in named))
        return [id for value in values for id in ([value] if isinstance(value, str) else value)]

    def experiment(self, engines: Sequence[str]) -> Experiment:
        """Return the experiment among these engines, or refuse the request."""
        raise NotImplementedError

    def followed_by(self, changes: Mapping[str, Any]) -> Self:
        """Return the request of the next stage, which keeps whatever `changes` does not name."""
        return replace(self, **changes)
