"""Masks the values in a URL that look like secrets, going by their names."""

import re
from functools import lru_cache
from urllib.parse import unquote_plus

MASK = "***"

_LONG_CODE = 16  # characters. A parameter named "code" is OAuth's if it is that long, and else a product's or the like.
# These count anywhere in a name, as in "X-Amz-Signature" or "PHPSESSID".
_STEMS = re.compile(
    r"token|secret|passw(?:or)?d|passphrase|passcode|signature|session|sessid|credential|authori[sz]ation|apikey|jwt"
    r"|keyid|userpass|bearer|hmac|csrf|xsrf|assertion|samlre"
)
# These count only as a whole word of it, so that "author", "keyword" and "side" stay readable.
_WORDS = re.compile(
    r"[a-z]*(?:keys?|pwd|auth)|auth(?:code|id)|pass|pw|pswd?|creds|appid|sess|sid|sig|sign|otp|ticket"
)
_PLAIN_WORDS = frozenset({"donkey", "hockey", "jockey", "monkey", "turkey", "whiskey"})
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# A parameter of a query, a path or a fragment. Its name is bounded, so that no text takes long.
_NAME = re.compile(r"[?&;#~](?P<name>[^?&;#~=/\s]{1,100})=")
_END = re.compile(r"[&#\s]|[?;](?=[\w.-]{1,100}=)|\Z")
_END_IN_PATH = re.compile(r"[/?;&#\s]|\Z")
# The same within another parameter's value, which holds a URL that is escaped once or more.
_PERCENT = "%(?:25){0,3}"
_ESCAPED_NAME = re.compile(
    rf"(?:{_PERCENT}(?:3F|26|3B|23)|=)(?P<name>(?:[\w.-]|{_PERCENT}(?:5[BDF]|2[DE])){{1,100}})(?:{_PERCENT}3D|=)",
    re.I,
)
_ESCAPED_END = re.compile(rf"[&#\s]|{_PERCENT}(?:26|23)|\Z")
# The same for a string in JSON, as in the variables of a GraphQL query.
_QUOTE = rf'(?:"|{_PERCENT}22)'
_BLANKS = rf"(?:[ +]|{_PERCENT}(?:20|2B)){{0,10}}"
_JSON_NAME = re.compile(
    rf"{_QUOTE}(?P<name>[\w.-]{{1,100}}){_QUOTE}{_BLANKS}(?::|{_PERCENT}3A){_BLANKS}{_QUOTE}",
    re.I,
)
_JSON_END = re.compile(rf"(?<!\\)(?<!%5C)(?<!%255C){_QUOTE}|[&#]|\Z", re.I)


@lru_cache(maxsize=1024)
def looks_secret(name: str) -> bool:
    """In any letter case and with any separators: ``api_key``, ``apiKey``, ``API-KEY``, ``user[password]``."""
    name = unquote_plus(name)
    words = [word.lower() for word in _WORD.findall(name)]
    if _STEMS.search("".join(words)):
        return True
    return any(
        _WORDS.fullmatch(word) and word not in _PLAIN_WORDS
        for word in (*words, "".join(words))
    )


def masked(text: str) -> str:
    """``text`` is a URL, or has URLs in it."""
    if "=" not in text:
        return text
    for names, ends in (
        (_NAME, _END),
        (_ESCAPED_NAME, _ESCAPED_END),
        (_JSON_NAME, _JSON_END),
    ):
        text = _mask(names, ends, text)
    return text


def _mask(names: re.Pattern[str], ends: re.Pattern[str], text: str) -> str:
    pieces, position = [], 0
    query = text.find("?") if "?" in text else len(text)
    for name in names.finditer(text):
        is_code = name["name"].lower() == "code"
        if name.start() >= position and (is_code or looks_secret(name["name"])):
            is_in_path = name[0].startswith(";") and name.start() < query
            end = (_END_IN_PATH if is_in_path else ends).search(text, name.end())
            assert end, "The end of the text is one."
            if end.start() - name.end() >= (_LONG_CODE if is_code else 1):
                pieces += [text[position : name.end()], MASK]
                position = end.start()
    return "".join(pieces) + text[position:]
