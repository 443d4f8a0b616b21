"""Masks the values in a URL that look like secrets, going by their names.

Every pattern here bounds the length of a name, so that no text takes long to search.
"""

import re
from functools import lru_cache
from urllib.parse import unquote_plus

MASK = "***"

# Which names are those of secrets.

# These count anywhere in a name, as in "X-Amz-Signature" or "PHPSESSID".
_STEMS = re.compile(
    r"token|secret|passw(?:or)?d|passphrase|passcode|signature|session|sessid"
    r"|credential|authori[sz]ation|apikey|jwt|keyid|userpass|bearer|hmac|csrf|xsrf"
    r"|assertion|samlre"
)
# These count only as a whole word of a name, so that "author", "keyword" and "side"
# stay readable.
_SECRET_WORD = re.compile(
    r"[a-z]*(?:keys?|pwd|auth)|auth(?:code|id)|pass|pw|pswd?|creds|appid|sess|sid"
    r"|sig|sign|otp|ticket"
)
_PLAIN_WORDS = frozenset({"donkey", "hockey", "jockey", "monkey", "turkey", "whiskey"})
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# A parameter named "code" is taken for OAuth's if its value has so many characters. A
# shorter one is more likely a product's or a country's.
_LONG_CODE = 16

# Where names and values are. For each of three notations, one pattern finds a name and
# leads up to its value, and another finds the end of that value.

# 1. A parameter of a query, a path or a fragment: "?key=value".
_NAME = re.compile(r"[?&;#~](?P<name>[^?&;#~=/\s]{1,100})=")
_END = re.compile(r"[&#\s]|[?;](?=[\w.-]{1,100}=)|\Z")
_END_IN_PATH = re.compile(r"[/?;&#\s]|\Z")

# 2. A parameter of a URL that is itself a value, and so is escaped once or more:
# "%3Fkey%3Dvalue".
_PERCENT = "%(?:25){0,3}"
_ESCAPED_NAME = re.compile(
    rf"(?:{_PERCENT}(?:3F|26|3B|23)|=)"
    rf"(?P<name>(?:[\w.-]|{_PERCENT}(?:5[BDF]|2[DE])){{1,100}})"
    rf"(?:{_PERCENT}3D|=)",
    re.I,
)
_ESCAPED_END = re.compile(rf"[&#\s]|{_PERCENT}(?:26|23)|\Z")

# 3. A string in JSON, as in the variables of a GraphQL query: '"key": "value"'.
_QUOTE = rf'(?:"|{_PERCENT}22)'
_BLANKS = rf"(?:[ +]|{_PERCENT}(?:20|2B)){{0,10}}"
_JSON_NAME = re.compile(
    rf"{_QUOTE}(?P<name>[\w.-]{{1,100}}){_QUOTE}"
    rf"{_BLANKS}(?::|{_PERCENT}3A){_BLANKS}{_QUOTE}",
    re.I,
)
_JSON_END = re.compile(rf"(?<!\\)(?<!%5C)(?<!%255C){_QUOTE}|[&#]|\Z", re.I)


@lru_cache(maxsize=1024)
def looks_secret(name: str) -> bool:
    """Letter case and separators do not matter.

    So ``api_key``, ``apiKey``, ``API-KEY`` and ``user[password]`` all look secret.
    """
    words = [word.lower() for word in _WORD.findall(unquote_plus(name))]
    joined = "".join(words)
    if _STEMS.search(joined):
        return True
    return any(_is_secret_word(word) for word in [*words, joined])


def _is_secret_word(word: str) -> bool:
    return word not in _PLAIN_WORDS and _SECRET_WORD.fullmatch(word) is not None


def masked(text: str) -> str:
    """``text`` is a URL, or has URLs in it."""
    if "=" not in text:
        return text
    text = _mask(_NAME, _END, text)
    text = _mask(_ESCAPED_NAME, _ESCAPED_END, text)
    return _mask(_JSON_NAME, _JSON_END, text)


def _mask(names: re.Pattern[str], ends: re.Pattern[str], text: str) -> str:
    """Mask the secrets that are written in one of the notations."""
    query_start = text.find("?")
    if query_start < 0:
        query_start = len(text)
    pieces = []
    copied_up_to = 0
    for found in names.finditer(text):
        if found.start() < copied_up_to:
            # This name is inside a value that has been masked.
            continue
        if found["name"].lower() == "code":
            shortest_secret = _LONG_CODE
        elif looks_secret(found["name"]):
            shortest_secret = 1
        else:
            continue
        value_start = found.end()
        if found[0].startswith(";") and found.start() < query_start:
            end = _END_IN_PATH.search(text, value_start)
        else:
            end = ends.search(text, value_start)
        assert end, "Every pattern for an end also matches the end of the text."
        if end.start() - value_start >= shortest_secret:
            pieces += [text[copied_up_to:value_start], MASK]
            copied_up_to = end.start()
    pieces.append(text[copied_up_to:])
    return "".join(pieces)
