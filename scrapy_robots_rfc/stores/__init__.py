"""Where copies of robots.txt outlive a run: the store and the archive.

The *store* (ROBOTS_RFC_STORE) keeps the newest copy of each site's file, in SQLite or
Redis, so that a later run or another worker need not fetch it. Workers also take turns
through Redis. Start with ``records.py``, which says what a store holds and can do, and
then ``client.py``, through which the rest of the crawl uses one.

The *archive* (ROBOTS_RFC_ARCHIVE) keeps every copy that a crawl has relied on, as
evidence. ``archive.py`` is the file, and ``archive_client.py`` is how a crawl adds to
it.

Calls to SQLite and Redis block, so the two clients make them on a thread
(``thread.py``). docs/dev/formats.md describes what is written.
"""
