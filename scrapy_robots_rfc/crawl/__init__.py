"""What ``sites`` and ``waiting`` both stand on: the context of a crawl, Scrapy, awaitables and the store."""
