from arena.management.commands import gates
from matches.models import Run


class Command(gates.Command):
    help = "List comparisons, newest first."
    kind, noun = Run.Kind.COMPARE, "Comparison"
