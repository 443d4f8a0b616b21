"""Settings for many workers on one queue. Choose them with SCRAPY_PROJECT=workers."""

import os

from .settings import *  # noqa: F403

REDIS_URL = os.environ.get("REDIS_URL", "redis://127.0.0.1:6379/0")

SCHEDULER = "scrapy_redis.scheduler.Scheduler"
DUPEFILTER_CLASS = "scrapy_redis.dupefilter.RFPDupeFilter"
# With this queue, a slow site holds up no other.
SCHEDULER_QUEUE_CLASS = "scrapy_robots_rfc.RobotsRedisQueue"
# Without this, the first worker to stop would empty the queue for all.
SCHEDULER_PERSIST = True

# The workers share each robots.txt and each host's delay through this store.
ROBOTS_RFC_STORE = REDIS_URL
