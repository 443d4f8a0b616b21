"""The order of lanes, with no crawl around it."""

from scrapy_robots_rfc.protocol.origins import origin_of
from scrapy_robots_rfc.scheduler.rotation import Rotation
from scrapy_robots_rfc.scheduler.site_queues import SiteQueue


def test_when_the_files_turn_out_large_the_lanes_that_have_not_begun_stand_in_line():
    room, cached, order = [100], set(), []
    rotation = Rotation(lambda slot: 0, lambda: room[0], cached.__contains__)
    for name in "abcdefgh":
        lane = SiteQueue(name, (name, origin_of(f"http://{name}.test")))
        lane.size = 3
        rotation.add(lane)
    while lane := rotation.first():
        rotation.remove(lane)
        lane.size -= 1
        order.append(lane.name)
        cached.add(lane.origin)
        room[0] = 2
        rotation.note_turn(lane)
    assert sorted(order) == sorted("abcdefgh" * 3)
    assert len(set(order[:7])) <= 3
