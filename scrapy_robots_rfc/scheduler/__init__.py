"""Our part of Scrapy's scheduler. ``throttle/__init__.py`` says how it helps waiting.

- ``priority_queue.py`` and ``redis_queue.py`` are our two queues. They leave the
  requests of a site that must wait where they are.
- ``site_filter.py`` tells them which sites those are.
- ``requeue.py`` hands a waiting request back to the scheduler.
- ``outages.py`` gives up on sites in an outage, when nothing else is left to do.
- ``job.py`` keeps in JOBDIR what a crawl knows of its hosts.
- ``progress.py`` logs what a slow crawl is waiting for.
- ``time_left.py`` works out how long that will take, from ``samples.py``'s samples.
"""
