"""Tells the user what was refused and why: in stats, log lines and report files.

Start with ``recorder.py``. Every refusal goes to ``Recorder.block``, which passes it on
to the stats (``stats.py``), the log (``log.py``) and the files of ROBOTS_RFC_REPORT
(``files.py``). For the HTML report, ``summary.py`` adds the refusals up, with the
pages and the time from ``crawl/meter.py``, and ``page/`` lays them out.

URLs and lines of robots.txt come from strangers, and may hold control characters or the
user's secrets. Whatever shows such text passes it through ``text.py`` first.
"""
