"""Reads reports as their readers do."""

import csv
import json

from parsel import Selector


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(
            csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file)
        )


def visible(html):
    return " ".join(" ".join(Selector(html).xpath("//body//text()").getall()).split())


def part(html, name):
    return visible(Selector(html).css(name).get())


def listed(html, state):
    """Return the rest of each row by its site, for "closed", "skipped" or "down"."""
    table = Selector(html).css(f"h2#{state} + table")
    return {
        row.xpath("string(td[1])").get(): visible("".join(row.css("td").getall()[1:]))
        for row in table.xpath(".//tr[td]")
    }
