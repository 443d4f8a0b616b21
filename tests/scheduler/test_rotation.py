"""The order of the site queues, with no crawl around it."""

from scrapy_robots_rfc.protocol.origins import origin_of
from scrapy_robots_rfc.scheduler.rotation import Rotation
from scrapy_robots_rfc.scheduler.site_queues import SiteQueue


def test_when_the_files_turn_out_large_the_queues_that_have_not_begun_stand_in_line():
    room = 100
    cached = set()
    order = []
    rotation = Rotation(lambda slot: 0, lambda: room, cached.__contains__)
    for name in "abcdefgh":
        queue = SiteQueue(name, (name, origin_of(f"http://{name}.test")))
        queue.size = 3
        rotation.add(queue)
    while len(rotation):
        queue = rotation.first()
        queue.size -= 1
        order.append(queue.name)
        cached.add(queue.origin)
        room = 2
        rotation.note_turn(queue)
    assert sorted(order) == sorted("abcdefgh" * 3)
    assert len(set(order[:7])) <= 3


def test_a_queue_whose_file_is_cached_keeps_its_place_when_the_room_shrinks():
    room = 100
    rotation = Rotation(lambda slot: 0, lambda: room, lambda origin: True)
    for name in "abcd":
        rotation.add(SiteQueue(name, (name, origin_of(f"http://{name}.test"))))
    room = 1
    assert rotation.first().name == "a"
