"""May this request go now? This folder makes a request wait, and ends its wait.

Nothing here knows where a site's rules come from, or how the scheduler's queues work.

How waiting works
-----------------
A request may have to wait for three things:

1. Its site's robots.txt, which is being fetched. The wait ends when the lookup in
   ``robotstxt/cache.py`` does.
2. Its host's *turn*, if the host has a Crawl-delay. The wait ends when the host's clock
   grants the turn (``clocks.py``).
3. The next try at a site in trouble, whose robots.txt cannot be read or whose pages
   answer 429. The wait ends on a timer, or when the site answers (``deferrals.py`` and
   ``backoff.py``).

All three go through ``RequestState.wait``, and one design covers them. It has three
parts.

**A request waits inside the downloader, as a suspended coroutine.** So it keeps its
identity, and passes no filter twice. But Scrapy would count it against
CONCURRENT_REQUESTS, and a few such requests would stop every other site. So we *hold*
it: the downloader leaves it out of that count, and the engine takes another request
from the scheduler. This part alone is correct, under any scheduler.

**Our queue keeps the rest of the site's requests in the scheduler.** While one request
of a site is held, the queue skips that site (``scheduler/site_filter.py``). This part
bounds the memory. Under another queue, the engine goes on taking requests until
ROBOTS_RFC_MAX_HELD of them are held. Further ones count again, and so fill the
downloader.

**A wait that does not end in a download ends with the request going back to the
scheduler.** The wait raises ``Requeue``, and ``scheduler/requeue.py`` does the rest.
That happens when:

- the crawl closes, so that JOBDIR can save the request;
- the engine has been paused by the time the wait is over;
- too many wait for the same site already;
- the site's trouble has lasted long, so that the request should wait at no cost;
- a crowd of held requests is released at once, and would take over the downloader.

A request from ``engine.download``, such as a media pipeline's, has no scheduler to go
back to. It waits to the end, or fails when its site is given up.

Why not some other way
----------------------
Keeping waiting requests in a list of our own would take less memory than coroutines do.
But they could return only through the scheduler, which may reorder them, write them to
disk or hand them to another worker. The spider would look idle meanwhile, and callers
of ``engine.download`` could not be served at all. The ``delay`` of a download slot is
of no use either: jitter halves it, AutoThrottle overwrites it, and it is forgotten when
an idle slot is cleaned up.
"""
