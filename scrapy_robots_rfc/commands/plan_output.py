"""What ``scrapy robots plan`` prints."""

from collections.abc import Iterator
from heapq import nlargest
from operator import itemgetter

from ..protocol.agents import product_token
from ..reporting.text import counted
from ..robotstxt.site import Kind
from . import terminal
from .tally import HostTime, SitePlan, Tally

# The closing lines name at most so many hosts, and so many lines.
_MAX_NAMED = 5
# A host helps to set the crawl's time if it takes this share of the slowest one's.
_NEARLY_AS_SLOW = 0.5

_HEADER = ("site", "robots.txt", "allowed", "blocked", "delay", "at least", "")
# These columns are aligned to the left.
_TEXT_COLUMNS = (0, 1, 6)
# A longer origin pushes its own row aside, and not all the others.
_MAX_WIDTH = 50
_UNITS = (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))


def show_json(tally: Tally) -> None:
    for plan in tally.sites():
        terminal.show_json(
            {
                "origin": plan.origin.name,
                "robots": plan.kind.value,
                "allowed": plan.allowed,
                "blocked": plan.blocked,
                "delay": plan.delay or None,
                "seconds": round(plan.seconds, 3),
            }
        )


def show_table(tally: Tally) -> None:
    sites = tally.sites()
    lines = [
        *_aligned([_HEADER, *map(_cells_of, sites)]),
        "",
        *_totals(sites, tally),
        *_least_time(tally.slowest_hosts()),
        *_busiest_lines(sites),
    ]
    for line in lines:
        terminal.show(line)


def _cells_of(plan: SitePlan) -> tuple[str, ...]:
    return (
        plan.origin.name,
        plan.kind.value,
        f"{plan.allowed:,}",
        f"{plan.blocked:,}",
        f"{plan.delay:g} s" if plan.delay else "-",
        _time_span(plan.seconds) if plan.seconds else "-",
        _remark(plan),
    )


def _remark(plan: SitePlan) -> str:
    if plan.kind in (Kind.UNREACHABLE, Kind.REFUSED):
        return f"robots.txt {plan.fetch}"
    if not plan.is_closed:
        return "" if plan.allowed else "no URLs found"
    if plan.is_skipped:
        return "skipped for its delay"
    return "none allowed"


def _aligned(rows: list[tuple[str, ...]]) -> Iterator[str]:
    columns = zip(*rows, strict=True)
    widths = [min(max(map(len, column)), _MAX_WIDTH) for column in columns]
    for row in rows:
        cells = []
        for index, text in enumerate(row):
            if index in _TEXT_COLUMNS:
                cells.append(text.ljust(widths[index]))
            else:
                cells.append(text.rjust(widths[index]))
        yield "  ".join(cells).rstrip()


def _totals(sites: list[SitePlan], tally: Tally) -> Iterator[str]:
    allowed = sum(plan.allowed for plan in sites)
    urls = counted(allowed + sum(plan.blocked for plan in sites), "URL")
    names = dict.fromkeys(map(product_token, tally.agents))
    crawler = ", ".join(list(names)[:_MAX_NAMED]) or "a crawler without a name"
    places = counted(len(sites), "site")
    line = f"Allowed for {crawler}: {allowed:,} of {urls} on {places}."
    if tally.config.purposes:
        line += f" Purposes checked: {', '.join(sorted(tally.config.purposes))}."
    yield line

    unreachable = [plan for plan in sites if plan.kind is Kind.UNREACHABLE]
    closed = [plan for plan in sites if plan.is_closed]
    closed = [plan for plan in closed if plan.kind is not Kind.UNREACHABLE]
    if closed:
        yield f"Sites that allow none of their URLs: {len(closed):,}."
    if unreachable:
        yield (
            f"Sites that are unreachable: {len(unreachable):,}. "
            "A crawl waits for such a site, and may then take longer."
        )


def _least_time(hosts: list[HostTime]) -> Iterator[str]:
    if not hosts:
        yield "No delay sets the crawl's time."
        return
    seconds = hosts[0].seconds
    yield ""
    yield f"The crawl takes at least {_time_span(seconds)}, because of:"
    slow = [host for host in hosts if host.seconds >= seconds * _NEARLY_AS_SLOW]
    for host in slow[:_MAX_NAMED]:
        cause = "your DOWNLOAD_DELAY" if host.is_own_gap else "a Crawl-delay"
        yield (
            f"  {host.host}: {counted(host.urls, 'URL')} at {cause} of {host.gap:g} s, "
            f"{_time_span(host.seconds)}"
        )
    if len(slow) > _MAX_NAMED:
        yield f"  and {counted(len(slow) - _MAX_NAMED, 'more host')} nearly as slow"


def _busiest_lines(sites: list[SitePlan]) -> Iterator[str]:
    refusals = []
    for plan in sites:
        if plan.kind is not Kind.UNREACHABLE:
            for why, count in plan.refusals.items():
                refusals.append((count, plan.origin.name, why))
    busiest = nlargest(_MAX_NAMED, refusals, key=itemgetter(0))
    if not busiest:
        return
    yield ""
    yield "The lines that block most:"
    width = len(f"{busiest[0][0]:,}")
    for count, origin, why in busiest:
        yield f"  {count:>{width},}  {origin}  {why}"


def _time_span(seconds: float) -> str:
    """Give the two largest units, as in "2 h 46 min". A least time is rounded down."""
    if seconds < 60:
        return f"{round(seconds, 3):g} s"
    rest = int(seconds)
    parts: list[tuple[int, str]] = []
    for unit, size in _UNITS:
        count, rest = divmod(rest, size)
        if count or parts:
            parts.append((count, unit))
    return " ".join(f"{count:,} {unit}" for count, unit in parts[:2] if count)
