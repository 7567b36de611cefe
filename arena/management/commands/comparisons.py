from arena.management.commands import gates
from matches.models import Comparison


class Command(gates.Command):
    help = "List comparisons, newest first."
    model = Comparison
