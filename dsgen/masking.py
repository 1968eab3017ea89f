"""Where secrets stand in a text, so that nothing that dsgen prints or commits holds one."""

import re
from collections.abc import Callable

_WORD = r"""(?:(?<![a-z])pass|pass(?:w(?:or)?d|phrase)|(?:login|user)pass?|pwd|user-pw|secret
    |token|signature|(?:api|access|secret|tlt-?model)[-_]?key)"""
_FORMS = {
    # A `Path` keeps only one slash. A port and a path before an `@` are no password, unless an
    # address follows where no host's name stood before.
    "account": r"""://?(?:[^\s/:\[]{0,256}:(?!\d{1,5}/)
        |[\w-]{1,64}:(?=\S{1,256}@[\w-]+(?:\.[\w-]+)+[:/]))(?P<account>
        [^\s/]{1,256}(?=@)|\S{1,256}(?=@)|(?!\d+\s)[^\n@/]{1,64}(?=@[\w.-]+[:/]))""",
    "bare": r"(?<![\w/:.@-])\w{1,64}:(?P<bare>[^\s/]{1,256})(?=@\d+\.\d+\.\d+\.\d+)",
    "query": rf"(?:[?&/_]{_WORD}|[?&](?:key|auth|sig))=(?P<query>[^\s&;\"'`]{{1,2000}})",
    "connection": r"""conn[-_]str(?:ing)?["'`]?[ \t]*[=:,][ \t]*["'`]?
        (?:[^;\n]{1,256};){3}(?P<connection>[^\n"'`]{1,256})""",
    "line": rf"""^[-+ \t]{{0,64}}[\w.-]{{0,64}}?{_WORD}[ \t]*[=:][ \t]*(?![ \t"'])
        (?P<line>[^\r\n]{{1,2000}})""",
    "quoted": rf"""{_WORD}(?:["']?[ \t]*[=:]|["'],)[ \t]*["'](?P<quoted>[^"'\n]{{1,2000}})""",
    "listed": r"sasl\.password=(?P<listed>[^;\r\n\"]{1,2000})",
    "flag": rf"--[\w-]{{0,32}}?{_WORD}[ \t]+(?P<flag>[^\s\"'`{{-][^\s\"'`]{{0,2000}})",
    "inline": rf"""{_WORD}[ \t]*=[ \t]*(?P<inline>[^\s;"'`][^\s;"`]{{0,2000}})""",
}
_SECRET = "(?imx)" + "|".join(_FORMS.values())
_IN_EVERY_FORM = rf"(?ix)@|{_WORD}|key|auth|sig|conn"
"""Most texts have none of these, and so spare a quick command the compiling of the forms."""
_VARIABLE = re.compile(r"\$\{\w+\}")


def with_secrets_replaced(text: str, new: Callable[[str, str], str]) -> str:
    """`new` gets the form of each secret and its text. A `${NAME}` is no secret."""

    def replaced(found: re.Match[str]) -> str:
        form = found.lastgroup or ""
        if _VARIABLE.search(found[form]):
            return found[0]
        return found[0].removesuffix(found[form]) + new(form, found[form])

    return re.sub(_SECRET, replaced, text) if re.search(_IN_EVERY_FORM, text) else text


def masked(text: str) -> str:
    """Messages get pasted into forums and CI logs. The length stays, and so do the columns."""
    return with_secrets_replaced(text, lambda form, secret: "*" * len(secret))


def has_secret(text: str) -> bool:
    return masked(text) != text
