from arena.terminal.list_command import ListCommand
from matches.services.runs.rating_runs import RateRequest


class Command(ListCommand):
    help = "Play the most informative rated games, until the ratings are precise enough."
    request_class = RateRequest
