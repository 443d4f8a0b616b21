"""May this request go now? This folder makes a request wait, and ends its wait.

It imports nothing that fetches a robots.txt, and nothing of the scheduler's queues.

What a request waits for
------------------------
There are three main waits:

1. For its site's robots.txt, which is being fetched. The lookup ends the wait, in
   ``robotstxt/pending.py``. The request is then judged.
2. For its host's *turn*, if the host has a Crawl-delay. The host's clock ends the wait,
   in ``clocks.py``. Where workers share a store, the request also waits for a lease on
   that turn. It is then sent, or judged again if its rules have expired meanwhile.
3. For the next try at a site in trouble, whose robots.txt cannot be read or whose pages
   answer 429 or 503. A timer or the site's answer ends the wait, in ``deferral.py``.
   The request then makes the try or goes on. It fails if the site is given up.

A request may also wait:

- for the CPU or a thread, if its site's file is slow to check (``robotstxt/cache.py``);
- for another download to end, if requests that were held have left no room for this one
  (``active.py``);
- for a moment's pause that another worker has announced (``backoff.py``);
- after its download, for the rules of another site at which the download has ended.

How it waits
------------
One design covers them, and it has three parts.

**A request waits inside the downloader, as a suspended coroutine.** So it keeps its
identity, and passes no filter twice. But Scrapy would count it against
CONCURRENT_REQUESTS, and a few such requests would stop every other site. So
``RequestState.wait`` *holds* it: the downloader leaves it out of that count, and the
engine takes another request from the scheduler. This part alone is correct, under any
scheduler. Only the wait for room and the moment's pause go without holding.

**Our queue keeps the rest of the site's requests in the scheduler.** Once one request
waits for a host's turn, or eight for a robots.txt, the queue skips that site, but for
requests that are more urgent (``scheduler/site_filter.py``). This part bounds the
memory. Under another queue, the engine goes on taking requests until
ROBOTS_RFC_MAX_HELD of them are held. Further ones count again, and so fill the
downloader.

**A request that is to wait no longer in the downloader goes back to the scheduler.**
``scheduler/requeue.py`` does that. It happens when:

- the crawl closes, so that JOBDIR can save the request;
- the engine has been paused by the time the wait is over;
- too many wait for the same site already;
- a crowd of held requests is released at once, and would take over the downloader;
- the site's trouble has lasted long, or the queue is shared with other workers;
- its host has begun a pause while it stood in its download slot;
- a request for another part of the site is to be tried first (``pause.py``).

A request from ``engine.download``, such as a media pipeline's, has no scheduler to go
back to. It waits to the end, even at a stop, or fails when its site is given up. The
one exception is a middleware's download at a stop. That one is cut short, so that the
page which waits for it can be saved.

The exceptions that mean "not now"
----------------------------------
Requeue
    A wait raises it, and ``RequestFlow.download`` catches it. The request goes back to
    the scheduler. One from ``engine.download`` fails with Stopping instead.
TurnedBack
    ``RequestFlow.hand_over`` raises it, in the download slot. For its subclass
    RulesExpired, the request is judged again. Otherwise it becomes StartOver.
StartOver
    This is a Requeue after which a request from ``engine.download`` begins anew too.
Postponed
    It stands in for a Requeue while that passes the other middlewares, so that their
    ``process_exception`` hears of it (``downloadermiddleware/postponing.py``).
Stopping
    It ends any Waiter that is called off. A page's own wait turns it into Requeue.

Why not some other way
----------------------
Keeping waiting requests in a list of our own would take less memory than coroutines do.
But they could return only through the scheduler, which may reorder them, write them to
disk or hand them to another worker. The spider would look idle meanwhile, and callers
of ``engine.download`` could not be served at all. The ``delay`` of a download slot is
of no use either: jitter halves it, AutoThrottle overwrites it, and it is forgotten when
an idle slot is cleaned up.
"""
