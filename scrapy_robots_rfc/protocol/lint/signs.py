"""Tells quickly which lines of a file may hide a restriction, and so need the checks.

Linting a file takes ten times as long as parsing it, and a crawl cannot afford that for
every site. These patterns pass over what is plainly written. They may point at a line
that turns out to be sound, but must not pass over one that loses a restriction.

All of them search the file in lower case, with a line end before its first line.
"""

import re
from collections.abc import Iterator

from ..lines import Source

# This has no colon, nor the last octet of what some editors show as a line break.
_TEXT = r"[^:\n\v\f\x85\xa8\xa9]*"
_COLON = r"(?<!llow|elay|gent)(?<! ):"
# The rest of a line, if it has no further key.
_REST = rf"{_TEXT}(?:{_COLON}{_TEXT}){{0,9}}"
_END = rf"(?:[ \t]+#{_REST}|[ \t]*)"

_IN_PATH = r"[a-z0-9/*=&%+~@_-]*"
# These are plain in a path only beside certain other characters.
_PUNCTUATION = (
    r"\.(?![*+./])|\?(?!\?)|(?<=\w)[ ,](?=\w)|(?<!llow|gent|elay|emap|http|ttps):"
)
_PATH = rf"(?!/www\.|//)[/*]{_IN_PATH}(?:(?:{_PUNCTUATION}){_IN_PATH}){{0,20}}\$?"
# A name of printable ASCII, without a colon or a wildcard.
_IN_NAME = r"[\t -)+-9;-~]*"
_NAME = rf"(?!all\b|any\b|everyone)[a-z0-9]{_IN_NAME}(?:(?<=http|ttps):{_IN_NAME}|)"

_ODD_LINE = re.compile(
    # Most lines are one of these, which are tried first for speed.
    rf"\n(?!disallow: /(?!/){_IN_PATH}\n|\n|[ \t]*(?:"
    rf"disallow ?:[ \t]*(?:{_PATH}{_END}|)"
    rf"|user-agent ?:[ \t]*(?:\*{_END}|{_NAME})"
    rf"|(?:(?:allow|sitemap|noindex|host|clean-param|#+ *(?:dis|)allow) ?:|#){_REST}"
    rf"|crawl-delay ?:[ \t]*[0-9]{{1,9}}{_END}"
    r"|)(?:\n|\Z))"
)
# In markup, only a line that has a key somewhere in it is of interest.
_MARKUP = re.compile(r"\s*[<{]")
_KEY_IN_MARKUP = re.compile(r"(?:user-agent|disallow|crawl-delay) ?:")

_FIRST_RECORD = re.compile(r"\n[ \t]*(user-agent|disallow|crawl-delay|request-rate)")
_DELAY_APART = re.compile(r"\n[ \t]*(?:#.*)?\n[ \t]*(?:crawl-delay|request-rate)")
_STAR = re.compile(r"user-agent ?:[ \t]*\*")
_RULE = re.compile(r"\n[ \t]*(?:dis)?allow")
_ALLOWED_PATH = re.compile(r"allow(?<!disallow) ?:[ \t]*([/*][^\s#]*)", re.ASCII)
_DISALLOWED_PATH = re.compile(r"disallow ?:[ \t]*([/*][^\s#]*)", re.ASCII)


class Signs:
    """Owns a file's text in the form that the patterns search.

    ``names`` are the crawler's product tokens, in lower case.
    """

    def __init__(self, source: Source, names: tuple[str, ...]) -> None:
        self._original = source.text
        # Bytes are lowered several times more quickly than text that is not ASCII.
        self._text = "\n" + source.text.encode("latin-1").lower().decode("latin-1")
        self._names = tuple(filter(self.mentions, names))
        self.is_markup = _MARKUP.match(source.text) is not None

    def mentions(self, word: str) -> bool:
        return word in self._text

    def odd_lines(self, length: int) -> Iterator[tuple[int, str, str]]:
        """Yield each line that is not plain, or has one of the crawler's names.

        It comes after its number and before the line above. Both are cut to ``length``.
        """
        if self.is_markup:
            if self.mentions("user-agent:"):
                yield from self._lines_with(_KEY_IN_MARKUP, length)
            return
        yield from self._lines_with(_ODD_LINE, length)
        for name in self._names:
            yield from self._lines_with(re.compile(re.escape(name)), length)

    def of_grouping(self) -> bool:
        """Whether lines that are plain by themselves may lose a rule together."""
        text = self._text
        if self.is_markup and not self.mentions("user-agent"):
            return False
        first = _FIRST_RECORD.search(text)
        if first is None:
            return False
        if first[1] != "user-agent" or self._names:
            return True
        last_rule = max(text.rfind("allow"), 0)
        if _DELAY_APART.search(text, last_rule):
            return True

        return _ALLOWED_PATH.search(text) is not None and self._has_doubtful_allow()

    def _has_doubtful_allow(self) -> bool:
        """Whether an Allow for ``*`` may be another's, or has a Disallow's path."""
        groups = list(self._groups_for_all())
        rules = "\n".join(groups)
        allowed = {path.rstrip("*") for path in _ALLOWED_PATH.findall(rules)}
        if not allowed:
            return False
        # A further User-agent line may have been meant to start a group of its own.
        if rules.count("user-agent") > len(groups):
            return True
        allowed.update([f"{path}*" for path in allowed])
        return not allowed.isdisjoint(_DISALLOWED_PATH.findall(rules))

    def _groups_for_all(self) -> Iterator[str]:
        """Yield the text of each group for ``*``, perhaps with the next groups."""
        text = self._text
        star = _STAR.search(text)
        while star:
            rule = _RULE.search(text, star.end())
            if rule is None:
                return
            end = text.find("\nuser-agent", rule.end())
            if end < 0:
                end = len(text)
            yield text[star.start() : end]
            star = _STAR.search(text, end)

    def _lines_with(
        self, pattern: re.Pattern[str], length: int
    ) -> Iterator[tuple[int, str, str]]:
        text = self._original
        number = 1
        start = 0
        found = pattern.search(self._text)
        while found:
            # The line end that was put first makes each position one too high.
            position = found.end() - 1
            number += text.count("\n", start, position)
            start = text.rfind("\n", 0, position) + 1
            end = text.find("\n", position)
            if end < 0:
                end = len(text)
            above = text[max(start - length, 0) : start].removesuffix("\n")
            yield number, text[start:end][:length], above.rpartition("\n")[2]
            found = pattern.search(self._text, end + 1)
