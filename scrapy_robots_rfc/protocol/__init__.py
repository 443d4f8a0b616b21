"""RFC 9309 as pure functions and frozen values: no Scrapy, I/O, logging or clock.

``robots`` is the way in. A file goes through these modules on its way to a verdict:

1. ``encoding`` turns its bytes into text, and ``lines`` finds each key and value.
2. ``groups`` picks the lines that bind one crawler, whose name ``agents`` reads.
3. ``patterns`` reads each rule, and ``matcher`` builds an index of the rules.
4. ``targets`` takes the path and query from a URL, and ``matcher`` looks them up.

``origins`` says which file governs a URL, and ``access`` what the response to a
request for that file means. A bare number such as 2.2.1 is a section of RFC 9309.
"""
