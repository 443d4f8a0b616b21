"""The downloader middleware. Start at ``flow.py``, which is the way of one request.

Each step of that way is a small class in a file of its own:

- ``tracking.py`` opens and closes the request's state.
- ``rewrites.py`` sees through gateways, and follows redirects and retries.
- ``rules.py`` gets the site's rules, and gives a permit or refuses.
- ``delays.py`` waits for the host's Crawl-delay and back-off.
- ``responses.py`` checks a response before the spider gets it.
- ``own_fetches.py`` is the shorter way of our own requests for robots.txt.

``replay.py``, ``zyte.py``, ``offsite.py``, ``outside_fetches.py`` and ``postponing.py``
each deal with one thing that other components do.

``middleware.py`` is the class that Scrapy loads, and ``parts.py`` builds what the steps
work with. ``setup_checks.py`` and ``presence.py`` look at the settings at start-up.

These words are used throughout the package:

origin, host
    Each *origin* (a scheme, a host and a port) has its own robots.txt. Delays and
    back-off hold for a whole *host*. In prose, a "site" is an origin.
Site
    The class for what one lookup found out about an origin's robots.txt. It is also
    called a *copy* of the rules.
verdict, refusal, proof
    A *verdict* says whether a URL is allowed, and by which line. If it is not, the
    request gets a *refusal*. If it is, the response gets a *proof* in its meta. In the
    back-off it is the host that "refuses" a page, with a 429 or a 503.
permit
    What a request must have to be sent. ``throttle/permit.py`` lists its kinds.
turn
    A host with a Crawl-delay takes one request at a time, and that one has the *turn*.
    A "turn of the reactor" is something else: one round of the event loop.
gateway
    A service that fetches a page for the crawler, such as Splash or a scraping API.
own rules
    The user's rules in ROBOTS_RFC_OWN_RULES, which go before a site's.
"""
