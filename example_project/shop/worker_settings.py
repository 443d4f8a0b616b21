"""Settings for many workers on one queue. Choose them with SCRAPY_PROJECT=workers."""

import os

from .settings import *  # noqa: F403

REDIS_URL = os.environ.get("REDIS_URL", "redis://127.0.0.1:6379/0")

SCHEDULER = "scrapy_redis.scheduler.Scheduler"
SCHEDULER_QUEUE_CLASS = (
    "scrapy_robots_rfc.RobotsRedisQueue"  # so that a slow site holds up no other
)
DUPEFILTER_CLASS = "scrapy_redis.dupefilter.RFPDupeFilter"
SCHEDULER_PERSIST = True  # else the first worker to stop empties the queue for all

ROBOTS_RFC_STORE = REDIS_URL
