"""Describes an error's remedies for each interface: as a command, an API route or a button.

A remedy is a suggested fix, which a service attaches to an error or a notice as data.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

from arena.wording import condition_words
from registry.conditions import flag
from registry.errors import ArenaError, Notice, Remedy
from registry.inputs.text import without_colours

Interface = Literal["command", "api", "admin"]
Markup = Callable[[str, Remedy | None], str]
"""A function that formats each piece of a message, for example to escape or link it.

Its second argument is the remedy if the piece names that remedy's action, and otherwise None.
"""


class Page(NamedTuple):
    """The admin page that a remedy links to, given by a `kind` of row and an `action` on it.

    The link goes to the row that the remedy names, or to the list of that kind if it names none.
    """

    kind: str
    action: str = ""


class Wording(NamedTuple):
    """How each interface names one remedy, as a template that follows the word "with".

    A template is None if that interface does not offer the remedy.
    """

    command: str | None
    api: str | None
    admin: str | None
    page: Page | None = None


def _button(kind: str, action: str, label: str, command: str, api: str | None) -> Wording:
    """Return the wording of an action that is the button `label` on the page of a `kind` of row."""
    admin = f"“{label}” on the page of {kind} {{{kind}}}"
    return Wording(f"`{command}`", api, admin, Page(kind, action))


def _on(kind: str, command: str, route: str, label: str, action: str = "") -> Wording:
    """Return a `_button` wording whose API call is a POST to `route` below the row's own URL."""
    plural = {"batch": "batches", "match": "matches"}.get(kind, f"{kind}s")
    api = f"POST {plural}/{{{kind}}}/{route}/"
    return _button(kind, action or route.replace("-", "_"), label, command, api)


def _listing(command: str, route: str, page: str, kind: str) -> Wording:
    """Return the wording of a remedy that is to look at a list, such as the list of engines."""
    return Wording(f"`{command}`", f"GET {route}/", f"the list of {page}", Page(kind))


FIELD_NAMES = {"command": "--{flag}", "api": "`{name}`", "admin": "“{label}”"}
"""How each interface spells the name of an input field inside a message."""
WORDINGS = {
    "field": Wording("--{flag}", "the key `{name}`", "the field “{label}”"),
    "unrated": Wording("--unrated", '`"rated": false`', "the field “Unrated”"),
    "artifacts": Wording("--artifact", "the key `artifacts`", "the field “Files to track”"),
    "command": Wording("`{words}`", None, None),
    "list_engines": _listing("list", "engines", "engines", "engine"),
    "list_books": _listing("book list", "books", "books", "book"),
    "list_runs": _listing("runs", "runs", "runs", "run"),
    "list_sources": _listing("source list", "sources", "sources", "source"),
    "list_recipients": _listing("notify list", "recipients", "notifications", "recipient"),
    "show_log": Wording(
        "`show {match} --log`",
        "GET matches/{match}/log/",
        "the page of match {match}",
        Page("match"),
    ),
    "list_matches": _listing("history", "matches", "matches", "match"),
    "list_pending": _listing("pending", "matches", "matches", "match"),
    "list_workers": Wording("`workers`", "GET workers/", "the list of workers", Page("worker")),
    "register": Wording(
        "`register`", "POST engines/", "“Register an engine”", Page("engine", "register")
    ),
    "register_stored": Wording("`register --store`", "the key `store`", "an upload"),
    "clone": _on("engine", "clone {engine} NEW", "clone", "Clone"),
    "play_on": _button(
        "engine",
        "play_on",
        "Give it a command",
        "register {engine} --play-on --command CMD",
        "POST engines/ and `play_on`",
    ),
    "merge": _on("engine", "merge {engine} {into}", "merge", "Merge into another"),
    "unmerge": _on("engine", "merge {engine} --undo", "unmerge", "Undo the merge"),
    "freeze": _on("engine", "freeze {engine} NEW", "freeze", "Freeze"),
    "enable": _on("engine", "enable {engine}", "enable", "Enable"),
    "disable": _on("engine", "disable {engine}", "disable", "Disable"),
    "abort_engine": _on(
        "engine", "abort engine {engine} --all-open", "abort", "Abort open matches", "abort_open"
    ),
    "accept_changes": _on(
        "engine",
        "update {engine} --accept-changes --reason TEXT",
        "accept-changes",
        "Accept changed files",
    ),
    "accept_copy": _button(
        "engine",
        "accept_changes",
        "Accept changed files",
        "update {engine} --accept-changes --host {host} --reason TEXT",
        "POST engines/{engine}/accept-changes/ and `host`",
    ),
    "update_series": _button(
        "engine",
        "edit",
        "Name, family, series or cap",
        "update {engine} --series NAME",
        "PATCH engines/{engine}/",
    ),
    "untrack": _on("engine", "update {engine} --untracked PATH", "untrack", "Let a file change"),
    "remove": _button("engine", "remove", "Remove", "remove {engine}", "DELETE engines/{engine}/"),
    "probe": _button("engine", "probe", "Probe", "probe {engine}", None),
    "probe_any": Wording("`probe ID`", None, "“Probe” on its page", Page("engine")),
    "create_pool": Wording(
        "`pool create`", "POST pools/", "“Create a pool”", Page("pool", "create")
    ),
    "update_pool": _button(
        "pool", "edit", "Edit", "pool update {pool} {flags}", "PATCH pools/{pool}/"
    ),
    "update_source": _button(
        "source", "edit", "Edit", "source update {source}", "PATCH sources/{source}/"
    ),
    "reset_bench": _button(
        "engine",
        "reset_bench",
        "Reset the bench",
        "source reset-bench {engine}",
        "POST sources/{source}/reset-bench/",
    ),
    "rate": _button("pool", "rate", "Rate", "rate --pool {pool}", "POST rating-runs/"),
    "selfplay": Wording(
        "`selfplay`", "POST selfplay-runs/", "“Self-play”", Page("run", "selfplay")
    ),
    "start_run": Wording("`run`", "POST runs/", "“Start a run”", Page("run", "start_run")),
    "resume_run": _on("run", "resume --run {run}", "resume", "Resume"),
    "take_over_run": Wording(
        "`resume --run {run} --recover-running`",
        "POST runs/{run}/resume/ and `recover_running`",
        None,
    ),
    "pause_run": _on("run", "pause {run}", "pause", "Pause"),
    "stop_run": _on("run", "stop {run}", "stop", "Stop"),
    "abort_run": _on("run", "abort run {run}", "abort", "Abort"),
    "watch_run": Wording("`watch {run}`", "GET runs/{run}/", "the page of run {run}", Page("run")),
    "resume_batch": _on("batch", "resume {batch}", "resume", "Play on workers", "play"),
    "hand_over": Wording(None, None, "“Play on workers”", Page("run", "hand_over")),
    "finalize": _on("batch", "finalize {batch}", "finalize", "Finalize"),
    "abort_batch": _on("batch", "abort batch {batch}", "abort", "Abort"),
    "abort_match": _on("match", "abort match {match}", "abort", "Abort"),
    "correct_match": _on(
        "match",
        "correct {match} [RESULT] [--pgn FILE] --reason TEXT",
        "correct",
        "Correct the result",
    ),
    "abort_matches": Wording("`abort match`", "POST matches/abort/", "“Abort” on their pages"),
    "report": Wording("`report`", "POST matches/ID/report/", "“Report a result”"),
    "exclude": Wording("`exclude MATCH`", "POST matches/exclude/", "“Exclude from the fit”"),
    "start_worker": Wording(
        "`worker`, `qcluster` or `serve`",
        "`worker` or `qcluster` on a worker's host",
        "the steps under Machines",
        Page("worker"),
    ),
}
"""The wording of each remedy, by its `Remedy.action`."""


def word(
    message: ArenaError | Notice | str, interface: Interface, markup: Markup = lambda text, _: text
) -> str:
    """Return `message` as text for `interface`: its cause, then a sentence with its remedies.

    Remedies that the interface does not offer are left out. `markup` formats each piece of text.
    """
    if isinstance(message, str):
        message = Notice(message)
    notice = message.notice if isinstance(message, ArenaError) else message
    cause = notice.text
    for name in notice.fields:
        cause = cause.replace(flag(name), FIELD_NAMES[interface].format(**_spellings(name)))
    if interface == "admin":
        cause = condition_words.without_flags(without_colours(cause))
    suggestions = [
        f"{markup(remedy.purpose, None)} with {markup(how, remedy)}"
        for remedy in notice.remedies
        if (how := _remedy_text(remedy, interface))
    ]
    if not suggestions:
        return markup(cause, None)
    *first, last = suggestions
    sentence = last
    if first:
        sentence = ", ".join(first) + (", or " if len(first) > 1 else " or ") + last
    gap = "\n" if "\n" in cause else " "
    return f"{markup(cause.rstrip(), None)}{gap}{sentence[0].upper()}{sentence[1:]}."


def _remedy_text(remedy: Remedy, interface: Interface) -> str | None:
    """Return how `interface` names `remedy`, or None if it does not offer it.

    A remedy that a newer release stored may be unknown here, and also gives None.
    """
    template: str | None = getattr(WORDINGS.get(remedy.action), interface, None)
    if template is None:
        return None
    return template.format(**_spellings(remedy.about.get("name", "")) | remedy.about)


def _spellings(name: str) -> dict[str, str]:
    """Return the field `name` spelled as a JSON key, as a flag and as a label, for templates."""
    return {"name": name, "flag": name.replace("_", "-"), "label": condition_words.label(name)}
