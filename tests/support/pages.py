"""A report's text, addresses and plots."""

import xml.etree.ElementTree as ET
from html.parser import HTMLParser
from urllib.parse import unquote


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.pieces = set(), [], []
        self.feed(html)
        self.text = " ".join("".join(self.pieces).split())
        pictures = [a for a in self.addresses if a.startswith("data:image/svg+xml,")]
        self.plots = [ET.fromstring(unquote(a.partition(",")[2])) for a in pictures]
        self.plot_text = {text for plot in self.plots for text in plot.itertext()}

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.pieces.append(" " * (tag in ("td", "th", "li", "div")))
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        if self.lasttag != "style":
            self.pieces.append(data)
