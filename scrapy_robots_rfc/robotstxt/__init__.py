"""What does a site's robots.txt say about a URL?

Nothing here knows when a request may be sent. That is the job of ``throttle/``. A
question passes through four layers, and each is best read from its first module.

The cache has the rules of each origin, as a ``Site`` (``site.py``).

    cache.py        the way in: gives a Site from memory, or waits for a lookup
    memory.py       keeps the Sites within a number of origins and of bytes
    pending.py      makes all who ask for one origin share one lookup

The loader does one lookup (``lookup.py``), which ends in a Site even if it fails.

    loader.py       tries one route after another
    sources.py      one try: the store, then Scrapy's HTTP cache, then the site
    reading.py      makes a Site of an answer
    troubles.py     makes a Site of a failure, and plans the next try
    connections.py  limits the fetches that are under way
    tdmrep_loader.py, tdmrep_fetching.py    add tdmrep.json, for the purpose ai-train

One fetch goes through Scrapy's downloader, and so through the project's middlewares.

    fetching.py     the fetch as a whole, with its stats and its result
    hops.py         the request for each hop; ``redirects.py`` finds the next hop
    download.py     one hop among the middlewares, within its ``time_limit.py``
    byte_signals.py, responses.py, errors.py    what comes back

A fetch takes a *route*: the proxy, login and meta that it borrows from a page request,
so that it travels as the page would.

    routes.py       the routes that one page request offers
    offers.py       which of them a lookup tries next
    borrowing.py, plugins.py, cookies.py, logins.py    what may be borrowed

A verdict comes from a Site and a URL.

    verdicts.py     the order of the checks, and how to add a reason for refusing
    purposes.py     the check for ROBOTS_RFC_PURPOSES
    enforcer.py     turns a verdict into a proof (``proof.py``), or into an error
    pages.py        what a response's own headers and tags ask of crawlers
    images.py       which images are withheld by ``noimageai``

``cpu_share.py`` and ``large_files.py`` keep a hostile file from stalling the reactor.
``spider_robots.py`` and ``parser.py`` show the rules to spiders and to signal handlers.
"""
