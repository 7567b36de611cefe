"""Helpers that read the site's HTML and submit its forms as a browser would."""

import re
from html import unescape
from html.parser import HTMLParser

from matches.models import Run


def listing(model):
    """Return the URL of the admin's list for `model`, which is a model class or a row."""
    if isinstance(model, Run) and model.is_experiment:
        return "/admin/arena/test/"
    return f"/admin/{model._meta.app_label}/{model._meta.model_name}/"


def links_in(page):
    """Return the URL of each link in `page` that contains only text, by the link's text."""
    found = re.findall(r'<a [^>]*?href="([^"]*)"[^>]*>([^<]*)</a>', page.text)
    return {unescape(text): unescape(address) for address, text in found}


def text_of(page):
    """Return the text of the main content of `page`, a response or HTML, as one line."""
    html = getattr(page, "text", page).partition('id="content-start"')[2]
    return " ".join(unescape(re.sub(r"<script.*?</script>|<[^>]*>", " ", html, flags=re.S)).split())


def buttons_of(page):
    """Return the labels of the action buttons that the response `page` offers."""
    return [button.action.label for button in page.context["buttons"]]


class Page(HTMLParser):
    """A parsed response. `fields` holds the values that a browser would submit with its form."""

    select = textarea = None

    def __init__(self, client, url, response):
        super().__init__()
        self.client, self.url, self.text, self.fields = client, url, response.content.decode(), {}
        self.feed(self.text)

    def handle_starttag(self, tag, attributes):
        found = dict(attributes)
        unticked = found.get("type") in ("checkbox", "radio") and "checked" not in found
        if tag == "textarea":
            self.textarea = found["name"]
        elif tag == "input" and "name" in found and not unticked:
            default = "on" if found.get("type") == "checkbox" else ""
            self.fields.setdefault(found["name"], []).append(found.get("value", default))
        elif tag == "select":
            self.select = found["name"]
        elif tag == "datalist":
            self.select = None
        elif (
            tag == "option"
            and self.select
            and ("selected" in found or self.select not in self.fields)
        ):
            self.fields[self.select] = [found["value"]]

    def handle_data(self, data):
        if self.textarea:
            self.fields[self.textarea], self.textarea = [data.removeprefix("\n")], None

    def send(self, **typed):
        """Submit the form with its values, overridden by `typed`, and return the next `Page`."""
        fields = self.fields | {"apply": ""} | typed
        return Page(self.client, self.url, self.client.post(self.url, fields, follow=True))
