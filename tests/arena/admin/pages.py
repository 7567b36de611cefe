"""Reading the site's pages as a browser would."""

import re
from html import unescape
from html.parser import HTMLParser

from matches.models import Run


def listing(model):
    """Return the address of the list that has this model or this row."""
    if isinstance(model, Run) and model.is_experiment:
        return "/admin/arena/test/"
    return f"/admin/{model._meta.app_label}/{model._meta.model_name}/"


def links_in(page):
    """The address of each link that has only text, by that text."""
    found = re.findall(r'<a [^>]*?href="([^"]*)"[^>]*>([^<]*)</a>', page.text)
    return {unescape(text): unescape(address) for address, text in found}


def text_of(page):
    """What a reader sees, on one line."""
    html = getattr(page, "text", page).partition('id="content-start"')[2]
    return " ".join(unescape(re.sub(r"<script.*?</script>|<[^>]*>", " ", html, flags=re.S)).split())


def buttons_of(page):
    return [button.action.label for button in page.context["buttons"]]


class Page(HTMLParser):
    """A response, with the values that its form would send."""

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
        fields = self.fields | {"apply": ""} | typed
        return Page(self.client, self.url, self.client.post(self.url, fields, follow=True))
