"""Says why a robots.txt could not be fetched, without the names of Python's errors."""

import re

# The first pattern that is found in ``SiteNote.fetch`` decides. A pattern has several
# alternatives because each download handler has its own names for an error.
_CAUSES = (
    (
        r"HTTP cache",
        "The crawl replayed an earlier one, which had not saved the file",
    ),
    (r"\(HTTP 429", "The site said that it gets too many requests"),
    (r"\(HTTP 5", "The site's server reported an error"),
    (
        r"\(HTTP 407|Tunnel\w*Error|Proxy\w*Error|ERR_PROXY|ERR_TUNNEL",
        "The crawl's proxy did not get through",
    ),
    (r"\(HTTP ", "The site answered, but not with the file"),
    (r"\(undecodable body", "The file arrived damaged"),
    (
        r"ResolveHost|DNS\w*Error|ERR_NAME_NOT|resolve host",
        "The site's name does not exist, or could not be looked up",
    ),
    (r"Timeout|TimedOut|TIMED_OUT", "The site did not answer in time"),
    (r"SSL|TLS|[Cc]ertificate|ERR_CERT", "A secure connection could not be made"),
    (
        r"ConnectionRefused|CONNECTION_REFUSED|Connection refused",
        "The site accepts no connections",
    ),
    (r"middleware", "A part of the crawl's own set-up dropped the request"),
)


def in_plain_words(fetch: str) -> str:
    for pattern, words in _CAUSES:
        if re.search(pattern, fetch):
            return words
    return "The connection failed or broke off"
