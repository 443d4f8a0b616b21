"""The benchmarks behind docs/performance.md. Run them with ``make bench``.

Each part is a module with a ``report()`` that prints its figures. The parts that crawl
use ``processes`` to start a spider from ``spiders`` and the sites of ``server``.
"""
