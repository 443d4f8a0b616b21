"""The downloader middleware. Start at ``flow.py``, which is the way of one request.

Each step of that way is a small class in a file of its own:

- ``tracking.py`` opens and closes the request's state.
- ``rewrites.py`` sees through gateways, and follows redirects and retries.
- ``rules.py`` gets the site's rules, and gives a permit or refuses.
- ``delays.py`` waits for the host's Crawl-delay and back-off.
- ``responses.py`` checks a response before the spider gets it.
- ``own_fetches.py`` is the shorter way of our own requests for robots.txt.

``replay.py``, ``zyte.py``, ``outside_fetches.py`` and ``postponing.py`` each deal with
one thing that other components do.

``middleware.py`` is the class that Scrapy loads, and ``parts.py`` builds what the steps
work with.
"""
