"""Judges one URL by what is known of its site. Nothing here waits, counts or logs.

The first of these steps that has an answer decides:

1. The user's own rules, from ROBOTS_RFC_OWN_RULES (``_judge_spelling``).
2. A verdict that holds for the whole site, such as when it has no robots.txt, is
   unreachable or is exempt (``_judge_by_site``, as are the steps below).
3. A Disallow line of the site's file.
4. Whatever withholds the URL from one of ROBOTS_RFC_PURPOSES (``purposes.py``).
5. A Crawl-delay that is longer than the crawl accepts.
6. Otherwise the URL is allowed, by an Allow line or for want of a rule.

The URL /robots.txt itself is never refused. A URL that is allowed is judged again in
each other spelling in which the download handler may send it.

To add a reason for refusing a URL:

1. Add a member to ``Reason`` in ``protocol/verdict.py``. If a setting turns it on, add
   a field to ``Config`` and an entry to ``settings/readers.py``.
2. Make a ``Verdict`` with that reason. The middleware, the browser,
   ``self.robots.check`` and the ``robots check`` command all come here, for every URL
   that is not exempt.

   - If the reason is something that the site's file says, return it from
     ``_judge_by_site``. That is not reached where an own rule decides.
   - If it depends on the URL alone, assign it to ``verdict`` in ``_judge_spelling``, as
     an own rule's is. An early return there could refuse /robots.txt itself. The
     request still waits for the site's robots.txt first. To spare it that, have
     ``without_asking`` judge it too, and widen the short cut in
     ``SiteCache.without_asking``.
3. Put the reason into words in ``explain`` in ``reporting/blocks.py``, for logs and
   errors, and in ``REASONS`` in ``reporting/page/words.py``, for the HTML report.
4. List it under "Reasons" in ``docs/stats.md``, and in ``REASONS`` in
   ``tests/compatibility/test_public_surface.py``.

The refusal is then raised as RobotsDenied, counted under ``robots_rfc/blocked/`` and
written to the reports. Like one by an own rule, it is logged as "Forbidden by
robots.txt" and counted in ``robotstxt/forbidden``. To change that, see ``_VERBS`` in
``reporting/recorder.py``, ``_NOT_FORBIDDEN`` in ``reporting/stats.py``, and the error's
message in ``crawl/errors.py``.

Two refusals come from a response and not from a URL, so they are made elsewhere: a
page's own reservation in ``enforcer.py``, and nofollow in ``spidermiddleware.py``.
``enforcer.py`` also looks at the request itself, to tell a sitemap or an image.
"""

from .._scrapy.handlers import Client
from ..protocol.origins import Origin, is_robots_url
from ..protocol.robots import delay_refusal
from ..protocol.targets import without_dot_segments
from ..protocol.verdict import NO_RULE, Verdict
from ..settings import Config
from .purposes import purpose_refusal, withholds_everything
from .site import Site, unasked


def judge(site: Site, url: str, agent: str, config: Config, client: Client) -> Verdict:
    """Return the verdict on ``url``, for the crawler whose name is ``agent``."""
    verdict = _judge_spelling(site, url, agent, config)
    if not verdict.allowed:
        return verdict

    spellings = client.other_spellings(url)
    if config.has_own_rules and config.own_rules.cover(site.origin.host):
        # The server will resolve /api/../a, which a rule for /api/ does not allow.
        resolved = without_dot_segments(url)
        if resolved != url:
            spellings.append(resolved)
    for spelling in spellings:
        verdict = _judge_spelling(site, spelling, agent, config)
        if not verdict.allowed:
            break
    return verdict


def judge_sitemap(
    site: Site, url: str, agent: str, config: Config, client: Client
) -> Verdict:
    """A sitemap only leads to pages, so a purpose refuses it only with all of them."""
    if not withholds_everything(site, agent, config):
        config = config.without_purposes
    return judge(site, url, agent, config, client)


def without_asking(
    origin: Origin, url: str, agent: str, config: Config, client: Client
) -> Site | None:
    """Return what to judge ``url`` by, if there is no need to fetch its robots.txt.

    That is so if its host is exempt, or an own rule forbids it. For a URL that an own
    rule allows, the site is still asked, since its delay holds.
    """
    if config.exempts(origin.host):
        return unasked(origin)
    if config.own_rules.cover(origin.host):
        verdict = judge(unasked(origin), url, agent, config, client)
        if not verdict.allowed:
            return unasked(origin, verdict)
    return None


def _judge_spelling(site: Site, url: str, agent: str, config: Config) -> Verdict:
    verdict = None
    if config.has_own_rules:
        verdict = config.own_rules.check(site.origin.host, url, agent)
    if verdict is None:
        verdict = _judge_by_site(site, url, agent, config)
    # RFC 9309 2.2.2: /robots.txt is allowed, whatever the dialect or the site's state.
    if not verdict.allowed and is_robots_url(url):
        return NO_RULE
    return verdict


def _judge_by_site(site: Site, url: str, agent: str, config: Config) -> Verdict:
    # A site with a blanket verdict has no rules or delay, but may have a tdmrep.json.
    _, rules, delay = site.group(agent)
    verdict = site.blanket
    if verdict is None:
        verdict = rules.check(url)
    if not verdict.allowed:
        return verdict

    if config.purposes:
        refusal = purpose_refusal(site, url, agent, config)
        if refusal is not None:
            return refusal

    if delay and config.skips(delay):
        return delay_refusal(rules)
    return verdict
