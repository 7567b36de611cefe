import argparse

from django.core.management.base import CommandParser

from arena.terminal import as_json, flags
from arena.terminal.command import ArenaCommand, say
from registry.conditions import as_flags
from registry.inputs.text import table
from registry.models import Engine


class Command(ArenaCommand):
    help = "List the registered engines."

    def add_arguments(self, parser: CommandParser) -> None:
        flags.add_pools(parser)
        flags.add_json(parser)

    def run(self, options: argparse.Namespace) -> None:
        pool = flags.listed_pool(options)
        engines = (pool.engines if pool else Engine.objects).select_related("pool", "build")
        if options.json:
            as_json.say_all("engines.EngineSerializer", engines.prefetch_related("artifacts"))
        elif rows := [
            (e.pk, e.name, e.pool, f"{e.rating:.1f}", _traits(e), e.build or e.command)
            for e in engines
        ]:
            say(*table(("ID", "Name", "Pool", ">Elo", "", "Command or commit"), rows))
        else:
            say("No engines yet. Add one with `register ID --command CMD`.")


def _traits(engine: Engine) -> str:
    traits = {
        "disabled" if engine.command else "imported": not engine.enabled,
        f"merged into {engine.merged_into_id}": engine.merged_into_id,
        "training": engine.training,
        "stateful": engine.stateful,
        f"cap {engine.max_parallel}": engine.max_parallel and not engine.stateful,
        f"series {engine.series}": engine.series,
        f"from {engine.parent_id}": engine.parent_id,
        as_flags(engine.limit): engine.limit,
    }
    return ", ".join(trait for trait, applies in traits.items() if applies)
