"""Telling passwords, keys and tokens by their names and shapes, and taking them out of text and of JSON data."""

import re
from functools import lru_cache
from typing import Any

REMOVED = "<removed>"
"""What stands in a secret's place."""

_ISSUERS = (
    "api|auth|oauth|access|secret|private|account|app|client|service|license|aws|azure|gcp|s3|hf|huggingface|wandb"
    "|comet|neptune|mlflow|clearml|swanlab|openai|anthropic|gemini|kaggle|github|gitlab|slack|telegram|discord"
)
# Matches a name's words in lower case, joined by `_`. Most names that end in key or token are plain settings.
_SECRET_NAME = re.compile(
    rf"""( (password|passwd|passphrase|api_?key|secret_?key|access_?key(_id)?|(api|auth|access)token)s?
         | (^|_)(secrets?|credentials?|authorization|netrc|webhook(_url)?)
         | (^|_)(db|database|sql|mysql|redis|mongo|smtp|mail|proxy|user|admin)_(pass|pwd)
         | (^|_)({_ISSUERS}|ssh|encryption|signing|subscription)_key
         | (^|_)({_ISSUERS}|hub|bot|bearer|refresh|session|security|sas|tracking)_token
         )(_value|_text_summary)?$""",
    re.VERBOSE,
)
_SECRET_PART = re.compile(r"(^|[./])((credentials|secrets|passwords|api_?keys)[./]|token([./]value)?$)", re.IGNORECASE)
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z0-9])(?=[A-Z])")
_RANDOM = re.compile(r"(?=[a-z]{0,15}\d)(?=\d{0,15}[a-z])[a-z\d]{16}", re.IGNORECASE)
_NO_VALUES = frozenset({"", "none", "null"})
_SWITCH_OR_AMOUNT = re.compile(r"true|false|-?(\d{1,3}|\d+\.\d+(e[-+]?\d+)?|\de-\d+)|\[[-\d., e]*\]", re.IGNORECASE)

_HINT = re.compile(r"key|token|pass|pwd|secret|credential|authorization|netrc|webhook")
_KNOWN_SHAPE = re.compile(
    r"""\b( hf_[A-Za-z0-9]{30,} | gh[pousr]_[A-Za-z0-9]{30,} | github_pat_\w{30,} | xox[abps]-[\w-]{20,}
          | sk-(?=[\w-]{0,40}[A-Z])[\w-]{32,} | A[KS]IA[A-Z0-9]{16}\b | wandb_v1_\w{30,} | Bearer\ [\w.~+/=-]{16,} )
        | -----BEGIN[A-Z ]{1,20}PRIVATE\ KEY-----.*?(-----END[A-Z ]{1,20}-----|\Z)""",
    re.VERBOSE | re.DOTALL,
)
# A password may hold a slash or an @, but digits up to a slash are a port. Over HTTP, a lone user is often a token.
_USER_IN_URL = re.compile(
    r"""(?<=://)[^\s/:"'\[]{0,256}:(?!\d+[/?,|])[^\s"'@]{0,256}@([^\s/"'@|,]{0,256}@)*"""
    r"""|((?<=http://)|(?<=https://))[^\s/"'@|,]{1,256}@"""
)
_QUERY = re.compile(r"""(://[^\s?"']{1,2048}+)\?((?:<removed>|[^\s"'|#<>)\]\\])+)""")
_SIGNATURE = re.compile(r"(^|&)([\w-]*signature|sig)=", re.IGNORECASE)
_NAME_BEFORE_VALUE = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]{1,200}+)
        (?: \\?["']?\ *(?::=|[:=])[ \t]* | \ *[|\t]\ * | \ is\ (?=["']) | (?P<gap>["'],\ *|\ +) )""",
    re.VERBOSE,
)
_VALUE = re.compile(
    r"""(?P<quote>\\?["'])(?P<quoted>(?:\\.|[^\\\n])*?)(?:(?P=quote)|$)
        | \[[^\]]{0,4096}\] | \{[^}]{0,4096}\}
        | (?P<bare>(?:(?:Bearer|Basic|Token)\ )?(?:(?![;&,][\w"']{1,200}+[=:])\S)*+)""",
    re.VERBOSE | re.MULTILINE,
)
_REST_OF_LINE = re.compile(r"[^\n]*?(?= ?\|?\r?$)", re.MULTILINE)
_REMOVED_ARGUMENT = re.compile(rf"""(^|\s)(--?[\w.-]+ +|[\w.+-]+=)["']?{REMOVED}["']?(?=\s|$)""")


@lru_cache(maxsize=8192)
def is_secret_name(name: str) -> bool:
    """Whether a setting of this name, which may be dotted or a flag, is meant to hold a secret."""
    return bool(_SECRET_NAME.search(_WORD_BREAK.sub("_", name).lower()) or _SECRET_PART.search(name.lstrip("-")))


def names_a_secret(name: str, value: str | None) -> bool:
    """A switch or an amount is no secret, whatever its name, and may tell experiments apart."""
    if is_secret_name(name):
        return not _SWITCH_OR_AMOUNT.fullmatch(value or "")
    # The token of an unknown issuer differs from a tokenizer's, such as `pad_token`, only by its random letters.
    return bool(value and name.lower().endswith("token") and _RANDOM.search(value))


def is_given(value: str | None) -> bool:
    return value is not None and value.lower() not in _NO_VALUES


def mask(text: str) -> str:
    """Return the text with REMOVED for each secret, and its URLs without their passwords and signatures."""
    if "://" in text:
        text = _QUERY.sub(_without_secret_parameters, _USER_IN_URL.sub("", text))
    if _HINT.search(text.lower()):
        text = _mask_named_values(text)
    return _KNOWN_SHAPE.sub(REMOVED, text)


def strip(data: Any) -> Any:
    """Return text or JSON data as it would be had no secret been given: an entry or argument goes with its name."""
    if isinstance(data, dict):
        return {mask(key): strip(value) for key, value in data.items() if not names_a_secret(key, str(value))}
    if isinstance(data, list):
        return _strip_list(data)
    if isinstance(data, str):
        text, count = _REMOVED_ARGUMENT.subn("", mask(data))
        return text.strip() if count else text
    return data


def holds_secret(data: Any) -> bool:
    """Whether there is a secret anywhere in JSON data."""
    if isinstance(data, dict):
        return any(_is_secret_entry(str(key), value) or holds_secret(value) for key, value in data.items())
    if isinstance(data, list | tuple):
        return any(map(holds_secret, data)) or any(map(_is_secret_flag, data, data[1:]))
    return isinstance(data, str) and mask(data) != data


def _is_secret_entry(key: str, value: Any) -> bool:
    text = None if isinstance(value, dict) else str(value)
    return (names_a_secret(key, text) and (text is None or is_given(text))) or mask(key) != key


def _is_secret_flag(item: Any, following: Any) -> bool:
    is_flag = isinstance(item, str) and item.startswith("-") and "=" not in item and " " not in item
    return is_flag and not str(following).startswith("--") and names_a_secret(item, str(following))


def _strip_list(items: list[Any]) -> list[Any]:
    """The list may be a command line, with a flag and its value as two items."""
    flags = {index for index in range(len(items) - 1) if _is_secret_flag(items[index], items[index + 1])}
    others = [item for index, item in enumerate(items) if index not in flags and index - 1 not in flags]
    return [rest for item in others if (rest := strip(item)) != "" or item == ""]


def _without_secret_parameters(url: re.Match[str]) -> str:
    """A signed query goes whole: its date and expiry differ each time that the same file is signed."""
    address, query = url.groups()
    if _SIGNATURE.search(query):
        return address
    parameters = [(parameter, *parameter.partition("=")) for parameter in query.split("&")]
    kept = [whole for whole, name, _, value in parameters if name != "key" and not names_a_secret(name, value)]
    return f"{address}?{'&'.join(kept)}" if kept else address


def _mask_named_values(text: str) -> str:
    """Cover `name=value`, `name: value`, `--name value` and a table's `|name|value|`, with or without quotes."""
    pieces, done = [], 0
    for named in _NAME_BEFORE_VALUE.finditer(text):
        name = named["name"]
        if named.start() < done or (named["gap"] and not name.startswith("-")):
            continue
        if not names_a_secret(name, text[named.end() : named.end() + 200]):  # a first look, which keeps this linear
            continue
        start, end = _value_after(named)
        value = text[start:end]
        if is_given(value) and names_a_secret(name, value) and not (named["gap"] and value.startswith("--")):
            pieces += [text[done:start], REMOVED]
            done = end
    return "".join([*pieces, text[done:]])


def _value_after(named: re.Match[str]) -> tuple[int, int]:
    """Return where the value lies, less its quotes. One that has a line or a row to itself may hold spaces."""
    text, start = named.string, named.end()
    found = _VALUE.match(text, start)
    assert found
    if found["quote"]:
        return found.span("quoted")
    before = text[max(named.start() - 80, 0) : named.start()].rpartition("\n")[2]
    if "=" not in named[0] and not named["gap"] and not before.strip(" \t|"):
        return (_REST_OF_LINE.match(text, start) or found).span()
    return start, (start + len(found["bare"].rstrip(",;)]}|\"'")) if found["bare"] else found.end())
