import argparse
from pathlib import Path

from django.core.management.base import CommandParser

from arena.config.home import PROGRAM
from arena.services import engine_names
from arena.services.roles import Role
from arena.terminal import as_json, condition_flags, flags, names
from arena.terminal.command import ArenaCommand, say
from matches.transfer import players
from registry import games
from registry.conditions import flag
from registry.formats import ordo, source
from registry.inputs.text import table
from registry.models import Pool
from registry.programs import commandline
from registry.services import game_code, pools


class Command(ArenaCommand):
    help = "Create, update or list rating pools."
    notifies = True

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        for name, about in (("create", "create a pool"), ("update", "change a pool")):
            action = actions.add_parser(name, help=about)
            action.add_argument("name", metavar="NAME")
            action.add_argument(
                "--game", type=flags.game, help=f"{games.NAMES}; default: learned from an engine"
            )
            action.add_argument(
                "--game-code",
                type=Path,
                metavar="FILE.py",
                help="a file that registers your game with OpenSpiel",
            )
            action.add_argument(
                "--controller",
                metavar="CMD",
                help="the program that plays one match of a custom game",
            )
            action.add_argument(
                "--champion", type=names.engine, metavar="ID", help="give this engine the title"
            )
            flags.add_repeatable(
                action, "--anchor", "ID[=RATING]", 'holds its fitted rating fixed; "" for none'
            )
            action.add_argument(
                "--anchors",
                metavar="FILE",
                help='Ordo\'s file of anchors, with lines of "name",rating',
            )
            action.add_argument(
                "--since",
                metavar="DATE",
                help='its lists show the changes since this day; "" for none',
            )
            action.add_argument(
                "--overlap",
                action=argparse.BooleanOptionalAction,
                help="let its runs pair waves ahead (on)",
            )
            action.add_argument(
                "--public",
                action=argparse.BooleanOptionalAction,
                help="anybody may read its lists, tests and games at /public/NAME/",
            )
            action.add_argument(
                "--reset-conditions",
                action="store_true",
                help="drop the conditions that are not given now",
            )
            flags.add_conditions(action, game_alias=False)
        flags.add_json(actions.add_parser("list", help="list the pools"))

    def run(self, options: argparse.Namespace) -> None:
        if options.action == "list":
            if options.json:
                as_json.say_all("pools.PoolSerializer", Pool.objects.all())
            else:
                _list(list(Pool.objects.all()))
            return
        creating = options.action == "create"
        draft = Pool(name=options.name) if creating else pools.resolve(options.name)
        code = game_code.put(options.game_code) if options.game_code else None
        game = game_code.named(options.game, code, draft.game)
        draft.game = game or (games.CUSTOM.name if options.controller else draft.game)
        if options.reset_conditions:
            draft.conditions = {}
        if controller := options.controller:
            # The controller runs in a scratch directory, so its files need absolute paths.
            words = commandline.anchored(commandline.split(controller), str(Path.cwd()))
            controller = commandline.join(words)
        settings = pools.Settings(
            game=game,
            controller=controller,
            champion=options.champion,
            anchors=self._anchors(options.anchor, options.anchors, draft),
            since=options.since,
            overlap=options.overlap,
            public=options.public,
            conditions=condition_flags.with_book(options, draft, self.actor),
            replace_conditions=options.reset_conditions,
        )
        save = pools.create if creating else pools.update
        pool = save(options.name, settings, actor=self.actor)
        _list([pool])
        if options.public:
            address = pool.public_url or pool.public_path
            say(f"Anybody can now read {address} without a login, while `{PROGRAM} serve` runs.")
        if options.public and not pool.public_url:
            say(
                "For links in commit blocks and notifications, set ARENA_URL to the site's address,"
                " both for the site and where you run tests."
            )

    def _anchors(
        self, typed: list[str] | str, path: str | None, pool: Pool
    ) -> list[pools.Anchor] | None:
        """Return the anchors from `--anchor` (`typed`) and from the `--anchors` file (`path`).

        Return None if neither flag is given, which leaves the pool's anchors unchanged.
        """
        if typed == [] and path is None:
            return None
        listed = []
        if path is not None:
            if not pool.pk:
                self.usage_error("a new pool has no players, so give --anchors to `pool update`")
            with source.open_file(path) as file:
                listed = players.ids_of(pool, ordo.anchors(file, path))
        texts = [typed] if isinstance(typed, str) else typed
        parsed = [pools.parse_anchor(text) for text in texts if text]
        return listed + engine_names.with_ids(parsed, Role.MAINTAINER, self.actor)


def _list(found: list[Pool]) -> None:
    """Print a table of the pools in `found`."""
    rows = []
    for pool in found:
        game, size = games.shown(pool.game) or "not known yet", pool.engines.count()
        conditions = " ".join(f"{flag(name)}={value}" for name, value in pool.conditions.items())
        anchors = " ".join(f"{id}={rating:g}" for id, rating in pool.anchors)
        name = f"{pool} (public)" if pool.public else pool.name
        rows.append((name, game, size, pool.champion_id or "", anchors, conditions))
    say(*table(("Pool", "Game", ">Engines", "Champion", "Anchors", "Conditions"), rows))
