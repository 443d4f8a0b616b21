"""Obeys robots.txt inside the pages of scrapy-playwright.

A browser follows redirects and loads frames, scripts and images by itself, where no
downloader middleware sees them. This folder stops each such request, and lets it go on
only if robots.txt allows it.

Start with ``guard.py``, which wraps the download of a request that is for the browser.
It gives the page to ``interception.py``, which stops the browser's requests and asks
``judge.py`` about each. ``visit.py`` records what became of them. ``fetching.py`` is
for a robots.txt that has to be fetched with the browser.

Neither scrapy-playwright nor Playwright is imported, so their objects are typed Any.
Playwright may run on an event loop of its own, as it does on Windows. That is why calls
between Scrapy's side and the browser's go through ``run_on``.
"""
