import argparse

from django.core.management.base import CommandParser

from arena.terminal import as_json, flags
from arena.terminal.command import ArenaCommand, say
from registry.errors import ArenaError, NotFoundError, UnavailableError
from registry.inputs.text import table
from registry.models import Recipient
from registry.services import notifications
from runner.services import delivery


class Command(ArenaCommand):
    help = "Get notified of verdicts, finished and failed runs, new champions and lost workers."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        add = actions.add_parser("add", help="send notifications to an address")
        add.add_argument("address", metavar="APPRISE_URL", help="such as discord://ID/TOKEN")
        add.add_argument("--name", default="", metavar="TEXT", help="shown in place of the address")
        flags.add_json(add)
        flags.add_json(actions.add_parser("list", help="list the recipients"))
        remove = actions.add_parser("remove", help="remove a recipient")
        remove.add_argument("recipient", metavar="RECIPIENT", help="its number or its address")
        test = actions.add_parser("test", help="send a test message")
        test.add_argument("recipient", nargs="?", metavar="RECIPIENT", help="default: all")

    def run(self, options: argparse.Namespace) -> None:
        if options.action == "add":
            earlier = notifications.with_address(options.address)
            recipient = notifications.add(options.address, options.name, actor=self.actor)
            if options.json:
                as_json.say_one("site.RecipientSerializer", recipient)
            elif earlier:
                say(f"That address was there already, as recipient {earlier.pk} ({earlier.name}).")
            else:
                say(f"{recipient} is {recipient.masked}. Try it with `notify test {recipient.pk}`.")
        elif options.action == "remove":
            number = _number(options.recipient)
            notifications.remove(number, actor=self.actor)
            say(f"Removed recipient {number}.")
        elif options.action == "test":
            self._test(options.recipient)
        elif options.json:
            as_json.say_all("site.RecipientSerializer", Recipient.objects.all())
        else:
            rows = (
                (known.pk, known.name, known.masked, known.error)
                for known in Recipient.objects.all()
            )
            say(*table((">Recipient", "Name", "Address", "Latest error"), rows))

    def _test(self, named: str | None) -> None:
        """Send a test message to the recipient `named`, or to all recipients if that is None.

        Every recipient is tried. If any failed, raise UnavailableError afterwards.
        """
        numbers = [_number(named)] if named else [known.pk for known in Recipient.objects.all()]
        if not numbers:
            raise NotFoundError("Nobody is notified yet. Add an address with `notify add`.")
        problems = []
        for number in numbers:
            try:
                say(f"{delivery.test(number, actor=self.actor)} was notified.")
            except ArenaError as error:
                problems.append(str(error))
        if problems:
            raise UnavailableError(" ".join(problems))


def _number(named: str) -> int:
    """Return the ID of the recipient that `named` gives by number or by address."""
    if named.isdecimal():
        return int(named)
    if recipient := notifications.with_address(named):
        return recipient.pk
    raise NotFoundError("No recipient has that address. `notify list` shows their numbers.")
