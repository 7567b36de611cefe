"""How each interface words the ways out that services give as data."""

from typing import Literal, NamedTuple

from registry.conditions import flag
from registry.errors import ArenaError, Notice, Remedy

Interface = Literal["command", "api", "admin"]


class Wording(NamedTuple):
    """Each continues "... with". None where an interface has no such way."""

    command: str | None
    api: str | None
    admin: str | None


def _button(label: str, page: str) -> str:
    return f"“{label}” on the page of {page}"


def _on(kind: str, command: str, route: str, label: str | None) -> Wording:
    """An action on the object that the remedy names as its `kind`."""
    plural, key = {"batch": "batches", "match": "matches"}.get(kind, f"{kind}s"), f"{{{kind}}}"
    button = _button(label, f"{kind} {key}") if label else None
    return Wording(f"`{command}`", f"POST {plural}/{key}/{route}/", button)


def _listing(command: str, route: str, page: str) -> Wording:
    return Wording(f"`{command}`", f"GET {route}/", f"the list of {page}")


def _terminal_only(command: str) -> Wording:
    return Wording(f"`{command}`", None, None)


FIELD_NAMES = {"command": "--{flag}", "api": "`{name}`", "admin": "“{label}”"}
WORDINGS = {
    "field": Wording("--{flag}", "the key `{name}`", "the field “{label}”"),
    "unrated": Wording("--unrated", '`"rated": false`', "the field “Unrated”"),
    "artifacts": Wording("--artifact", "the key `artifacts`", "the field “Files to track”"),
    "command": _terminal_only("{words}"),
    "list_engines": _listing("list", "engines", "engines"),
    "list_books": _listing("book list", "books", "books"),
    "list_runs": _listing("runs", "runs", "runs"),
    "list_gates": _listing("gates", "gates", "gates"),
    "list_comparisons": _listing("comparisons", "comparisons", "comparisons"),
    "list_sources": _listing("source list", "sources", "sources"),
    "list_recipients": _listing("notify list", "recipients", "notifications"),
    "show_log": Wording(
        "`show {match} --log`", "GET matches/{match}/log/", "the page of match {match}"
    ),
    "list_matches": _listing("history", "matches", "matches"),
    "list_pending": _listing("pending", "matches", "matches"),
    "list_workers": Wording("`workers`", "GET workers/", "the list of workers"),
    "register": Wording("`register`", "POST engines/", "“Register an engine”"),
    "register_stored": Wording("`register --store`", "the key `store`", "an upload"),
    "clone": _on("engine", "clone {engine} NEW", "clone", "Clone"),
    "freeze": _on("engine", "freeze {engine} NEW", "freeze", "Freeze"),
    "enable": _on("engine", "enable {engine}", "enable", "Enable"),
    "disable": _on("engine", "disable {engine}", "disable", "Disable"),
    "abort_engine": _on(
        "engine", "abort engine {engine} --all-open", "abort", "Abort open matches"
    ),
    "accept_changes": _on(
        "engine",
        "update {engine} --accept-changes --reason TEXT",
        "accept-changes",
        "Accept changed files",
    ),
    "untrack": _on("engine", "update {engine} --untracked PATH", "untrack", "Let a file change"),
    "remove": Wording(
        "`remove {engine}`", "DELETE engines/{engine}/", _button("Remove", "engine {engine}")
    ),
    "probe": _terminal_only("probe {engine}"),
    "create_pool": Wording("`pool create`", "POST pools/", "“Create a pool”"),
    "update_pool": Wording(
        "`pool update {pool} {flags}`", "PATCH pools/{pool}/", _button("Edit", "pool {pool}")
    ),
    "start_run": Wording("`run`", "POST runs/", "“Start a run”"),
    "resume_run": _on("run", "resume --run {run}", "resume", "Resume"),
    "take_over_run": Wording(
        "`resume --run {run} --recover-running`",
        "POST runs/{run}/resume/ and `recover_running`",
        None,
    ),
    "pause_run": _on("run", "pause {run}", "pause", "Pause"),
    "stop_run": _on("run", "stop {run}", "stop", "Stop"),
    "abort_run": _on("run", "abort run {run}", "abort", "Abort"),
    "watch_run": Wording("`watch {run}`", "GET runs/{run}/", "the page of run {run}"),
    "resume_batch": _on("batch", "resume {batch}", "resume", "Play on workers"),
    "finalize": _on("batch", "finalize {batch}", "finalize", "Finalize"),
    "abort_batch": _on("batch", "abort batch {batch}", "abort", "Abort"),
    "abort_match": _on("match", "abort match {match}", "abort", "Abort"),
    "abort_matches": Wording("`abort match`", "POST matches/abort/", "“Abort” on their pages"),
    "report": Wording("`report`", "POST matches/ID/report/", "“Report a result”"),
    "exclude": Wording("`exclude MATCH`", "POST matches/exclude/", "“Exclude from the fit”"),
    "start_worker": Wording(
        "`qcluster` or `serve`",
        "`qcluster` on a worker's host",
        "`qcluster` on a worker's host",
    ),
}


def word(told: ArenaError | Notice | str, interface: Interface) -> str:
    """The cause, and a sentence with the ways out that this interface has."""
    if isinstance(told, str):
        return told
    notice = told.notice if isinstance(told, ArenaError) else told
    cause = notice.text
    for name in notice.fields:
        cause = cause.replace(flag(name), FIELD_NAMES[interface].format(**_spellings(name)))
    ways = [way for remedy in notice.remedies if (way := _way(remedy, interface))]
    if not ways:
        return cause
    *first, last = ways
    sentence = last
    if first:
        sentence = ", ".join(first) + (", or " if len(first) > 1 else " or ") + last
    gap = "\n" if "\n" in cause else " "
    return f"{cause.rstrip()}{gap}{sentence[0].upper()}{sentence[1:]}."


def _way(remedy: Remedy, interface: Interface) -> str | None:
    """A remedy that a newer release stored may be unknown here."""
    template = getattr(WORDINGS.get(remedy.action), interface, None)
    if template is None:
        return None
    spellings = _spellings(remedy.about.get("name", ""))
    return f"{remedy.purpose} with {template.format(**spellings | remedy.about)}"


def _spellings(name: str) -> dict[str, str]:
    label = name.replace("_", " ").capitalize()
    return {"name": name, "flag": name.replace("_", "-"), "label": label}
