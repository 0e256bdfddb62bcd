"""Whether a value looks like a secret, or like a word, a piece of code or a placeholder."""

import re

_PIECE = re.compile(r"[A-Za-z0-9]{8,}")
_WORDS = re.compile(r"(?:(?:[A-Z]?[a-z]{2,19}+(?![a-z])|[A-Z]{2,15}(?![a-z]))\d{0,4}+)++|\d{1,15}")
_HASH = re.compile(r"[0-9a-fA-F-]+")
_SECRET_WORD = r"(?:pass(?:word|wd|phrase)?|pwd?|secret|token|key)"
_PLACEHOLDER = re.compile(
    rf"""
    \$(?:[{{(]|(?-i:[A-Z_][A-Z0-9_]*+|[a-z_][a-zA-Z_]*+|\d)(?:$|[/:.\[-])) | [<\[{{][^\d]*$
    | %(?:[({{]|\w$|\w+%) | \#\{{ | \\[($]
    | .*?(?:\$\{{|\{{\{{|\{{\w*\}}|\*\*\*|(?-i:xxxxx|XXXXX)|\[redacted]|\[private]|example|placeholder)
    | .{{0,16}}(?:\.\.\.|…)$ | [\W_x]*$ | (?:[a-z][a-z0-9+]*://|op:|arn:|env:|~/|\.\.?/|(?-i:/[a-z]+/|/Users/))
    | (?:your|insert|enter|replace|change|dummy|fake|sample)(?:[_ -]|(?-i:[A-Z])|me|it)
    | (?:[a-z_ .-]{{0,40}}[_ .-]|my|your|the|new|old|user|db|api|access|auth)?
      {_SECRET_WORD}s?(?:[_ -]?(?:here|goes[_ -]here|value|name|hash))?(?:$|[)}}\]])
    | (?:true|false|!0|!1)\b | 0x[0-9a-f]{{1,16}}$ | [a-z]:\\ | .*\.(?:json|pem|key|txt|ya?ml|env|p12)$
    """,
    re.IGNORECASE | re.VERBOSE,
)
_CODE = re.compile(
    r"[&*!:@]?[A-Za-z_]\w*+(?:(?:\??\.|::|->)[A-Za-z_]|[(\[<])|[-(|>=]|(?:[a-z]+\d*_)+[a-z]+\d*$"
)
_TYPE = re.compile(
    r"(?:u?int|float|[uif]|utf-?|base|sha-?|md|argon|pbkdf|bytes|oauth|aes-?|[hr]s)\d+[a-z]{0,2}", re.I
)
_NOT_A_VALUE = frozenset(
    """
    any bool boolean bytes char disabled empty enabled false hidden incorrect int invalid masked missing nil
    no none null number object off on optional redacted required same set str string test text todo true
    undefined unknown unset value varchar wrong yes
    """.split()  # noqa: SIM905
)


def is_random(value: str) -> bool:
    """Say whether some stretch of eight letters and digits is neither words nor a number."""
    return any(not _WORDS.fullmatch(piece) for piece in _PIECE.findall(value))


def is_hash(value: str) -> bool:
    """Say whether this could be a commit, a checksum or a UUID."""
    return bool(_HASH.fullmatch(value))


def is_placeholder(value: str) -> bool:
    return value.lower() in _NOT_A_VALUE or bool(_PLACEHOLDER.match(value[:256]) or _TYPE.fullmatch(value))


def is_code(value: str) -> bool:
    return bool(_CODE.match(value[:256])) and not (len(value) >= 16 and _is_dense(value))


def is_no_word(value: str) -> bool:
    """Say whether this has what people add to a password and a word lacks: a digit or a symbol."""
    return bool(re.search(r"[A-Za-z]", value) and re.search(r"\d|\w[!@#$%^&*+]+\w", value)) or (
        len(value) >= 12 and _is_dense(value)
    )


def _is_dense(value: str) -> bool:
    """Say whether letters change case, or give way to digits, more often than in any identifier."""
    return len(re.findall(r"[a-z](?=[A-Z0-9])|[0-9](?=[A-Za-z])", value)) * 4 > len(value)
