from arena.terminal.list_command import RatingRunCommand
from matches.services.runs.rating_runs import RateRequest


class Command(RatingRunCommand):
    help = "Play the most informative rated games, until the ratings are precise enough."
    request_class = RateRequest
