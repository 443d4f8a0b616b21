"""The files through which the soak and its spider talk. They last over all runs."""

from collections import defaultdict


class Notes:
    def __init__(self, folder):
        self._starts = folder / "starts.txt"
        self._failures = folder / "failures.txt"
        self._heard = folder / "heard.txt"

    def begin(self, start_urls):
        self._starts.write_text("\n".join(start_urls))
        self._failures.touch()
        self._heard.touch()

    def start_urls(self):
        return self._starts.read_text().split()

    def add_failure(self, url, circumstances):
        with self._failures.open("a") as file:
            print(url, circumstances, file=file)

    def failures(self):
        """The URLs that the spider saw fail, each with a set of circumstances."""
        failures = defaultdict(set)
        for line in self._failures.read_text().splitlines():
            url, _, circumstances = line.partition(" ")
            failures[url].add(circumstances)
        return failures

    def add_heard(self, download):
        with self._heard.open("a") as file:
            print(download, file=file)

    def heard(self):
        """The downloads whose Retry-After reached the crawler.

        The server's log cannot tell, since a stop cancels some answered downloads.
        """
        return set(self._heard.read_text().split())
