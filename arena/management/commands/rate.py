from arena.terminal.list_command import ListCommand
from matches.services.runs.rating_runs import RateRequest


class Command(ListCommand):
    help = "Play the rated games that teach most, until the ratings are sure enough."
    request_class = RateRequest
