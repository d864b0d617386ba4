"""Every spelling of a formula's parts, as tokens that remember where they were typed."""

import itertools
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from engine.errors import ParseError, quoted
from engine.trees.tree import Span

_SPELLINGS = {
    "not": r"not ¬ ∼ ~ ! - ˜ \neg \lnot \sim \overline \bar {\sim}",
    "prime": r"' ’ ′ ´ \prime ^\prime ^{\prime}" " \u0304 \u0305",  # not, after its operand
    "and": r"and ∧ ⋀ · ⋅ ∙ • . × * & && /\ ^ \land \wedge \cdot \times \&",
    "or": r"or ∨ ⋁ + ∣ | || \/ \lor \vee",
    "xor": r"xor ⊕ ⊻ \oplus \veebar",
    "differs": r"!= !== ≠ ≢ ↮ \neq \ne \not= \not\equiv \nleftrightarrow",  # xor, as loose as iff
    "nand": r"nand ↑ ⊼ \uparrow \barwedge",
    "nor": r"nor ↓ ⊽ \downarrow",
    "implies": r"implies → ⇒ ⊃ ⟶ ⟹ -> --> => ==> > \to \rightarrow \Rightarrow \implies \supset"
    r" \longrightarrow \Longrightarrow",
    "implied": r"← ⇐ ⟵ ⟸ <- <-- <== \gets \leftarrow \Leftarrow \impliedby \longleftarrow"
    r" \Longleftarrow",
    "iff": r"iff xnor equivalent ↔ ⇔ ≡ ⟷ ⟺ <-> <--> <=> <==> = == === \iff \equiv \leftrightarrow"
    r" \Leftrightarrow \longleftrightarrow \Longleftrightarrow",
    "true": r"true 1 ⊤ \top",
    "false": r"false 0 ⊥ \bot",
    "open": r"( [ { \{ \lbrace \lbrack",
    "close": r") ] } \} \rbrace \rbrack",
    "comma": ",",
    "if": "if",
    "then": "then",
    "but": "but",
    "unless": "unless",
    "either": "either",
    "neither": "neither",
    "both": "both",
    "space": r"$ \( \) \[ \] \, \; \: \! \left \right \quad \qquad \big \Big \bigg \Bigg"
    r" \bigl \bigr \Bigl \Bigr \biggl \biggr \displaystyle",
}
_KINDS = {spelling: kind for kind, all_ in _SPELLINGS.items() for spelling in all_.split()}
_PHRASES = {
    "if and only if": "iff", "just in case": "iff", "exactly when": "iff", "only if": "only if",
    "provided that": "if", "it is not the case that": "not",
    "if, and only if,": "iff", "if, and only if": "iff",
}  # fmt: skip
_KINDS |= _PHRASES
_AMBIGUOUS = {"<=": "write -> or <-", ">=": "write -> or <-", ">>": "write ->", "<<": "write <-"}
_SIGNS = [spelling for spelling in [*_KINDS, *_AMBIGUOUS] if not spelling[-1].isalnum()]
_SIGNS.sort(key=len, reverse=True)  # so that <-> is tried before <-
_SUBSCRIPT = r"(?:(?<=_)\{[\w\s,]+\})?"
_ANY_PHRASE = "|".join(_PHRASES).replace(" ", r"\s+")
_TOKEN = re.compile(
    rf"""(?P<space>\s+|\\\s)
      | \\not=|\\not\\equiv\b|\^\\prime\b  # signs that would be cut in two
      | (?P<phrase>(?ai:{_ANY_PHRASE})(?!\w))
      | (?P<long_bar>\u0305\w\u0305)
      | (?P<quoted>"(?!\d)\w+(?:\.\w+)*{_SUBSCRIPT}")
      | \\(?:text|math|operator)[a-z]*\s*\{{\s*(?P<styled>\w+)\s*\}}(?P<index>_\w*{_SUBSCRIPT})?
      | (?P<command>\\[A-Za-z]+)(?P<greek_index>_\w*{_SUBSCRIPT})?
      | (?P<word>\d+\.\d+|\w+{_SUBSCRIPT})
      | {"|".join(map(re.escape, _SIGNS))} | .""",
    re.VERBOSE | re.DOTALL,
)
_DASHES = dict.fromkeys("−–—‐‑‒", "-")
_BRACKETS = {"(": ")", "[": "]", "{": "}"}

LETTER = r"[^\W\d_](?:_?\d+|_[^\W\d_]\b)?"  # with its index: x, x1, x_1, x_i

# The binary connectives, and how tightly each binds.
BINDING = {
    "and": 6, "nand": 6, "xor": 5, "or": 4, "nor": 4, "but": 3,
    "implies": 2, "implied": 2, "only if": 2, "unless": 2, "iff": 1, "differs": 1,
}  # fmt: skip


class Token(NamedTuple):
    kind: str  # as `kind_of` gives it, or "end"
    text: str
    span: Span
    binding: float | None = None  # where it is not the usual one of its kind

    def __str__(self) -> str:
        return "the end" if self.kind == "end" else quoted(self.text)


def kind_of(spelling: str) -> str:
    return _KINDS.get(spelling) or _KINDS.get(spelling.lower(), "name")


def as_connective(token: Token) -> Token | None:
    """Read the token as a binary connective, for a place where one is expected."""
    if token.kind == "name" and token.text in ("v", "V"):
        return token._replace(kind="or")
    return token if token.kind in BINDING else None


def _is_subscript_digit(character: str) -> bool:
    return "₀" <= character <= "₉"


def _plain(text: str) -> tuple[str, Sequence[int]]:
    """Pasted text without its typography, and the typed position of each character left."""
    if text.isascii():
        return text, range(len(text))
    plain: list[str] = []
    origins: list[int] = []
    for position, character in enumerate(text):
        is_invisible = unicodedata.category(character) == "Cf" or character in "\ufe0e\ufe0f"
        if is_invisible:
            continue
        if plain:
            accented = unicodedata.normalize("NFC", plain[-1] + character)
            if len(accented) == 1:
                plain[-1] = accented
                continue
        simple = character if character in _KINDS else unicodedata.normalize("NFKC", character)
        if _is_subscript_digit(character) and not _is_subscript_digit(text[position - 1]):
            simple = "_" + simple
        simple = _DASHES.get(simple, simple)
        plain += simple
        origins += [position] * len(simple)
    return "".join(plain), origins


def _greek(command: str) -> str | None:
    """Give the name of the variable that a LaTeX command stands for, if it is a Greek letter."""
    name = command.removeprefix("\\")
    if name.startswith("var"):  # a letter of its own, which pasted text could not tell apart
        return name if _greek(name.removeprefix("var")) else None
    name = name.replace("ambda", "amda")  # Unicode's spelling
    case = "CAPITAL" if name[:1].isupper() else "SMALL"
    try:
        return unicodedata.lookup(f"GREEK {case} LETTER {name.upper()}")
    except KeyError:
        return None


def _tidy(name: str) -> str:
    """p_{1} is p_1, but p_{1,2} needs its braces to be read again."""
    name = re.sub(r"\s", "", name)
    return name if "," in name else re.sub("[{}]", "", name)


def _classify(match: re.Match[str], position: int) -> tuple[str, str]:
    """Give the token's kind and text."""
    text = match[0]
    if match["space"]:
        return "space", text
    if match["phrase"]:
        text = " ".join(text.lower().split())
    if match["quoted"]:
        return "name", _tidy(text)
    if text in _KINDS:
        return _KINDS[text], text
    if text in _AMBIGUOUS:
        raise ParseError(f"{text} differs between languages; {_AMBIGUOUS[text]}", position)
    if match["long_bar"]:
        raise ParseError("a bar over two letters is ambiguous; write (KM)' or K'M'", position)

    if match["command"]:
        letter = _greek(match["command"])
        if letter is None:
            raise ParseError(f"expected a connective, but {quoted(text)} is not one", position)
        text = letter + (match["greek_index"] or "")
    elif match["styled"]:
        text = match["styled"] + (match["index"] or "")
    elif not match["word"]:
        raise ParseError(f"expected a variable, connective or bracket, not {text!r}", position)

    if text.lower() in _KINDS:
        return _KINDS[text.lower()], text
    if text[0].isdigit():
        raise ParseError(
            f"expected 0, 1 or a name that starts with a letter, not {quoted(text)}", position
        )
    return "name", _tidy(text)


def _attach_subscript(tokens: list[Token], subscript: Token) -> bool:
    r"""In \bar{k}_1 and k'_1 the subscript belongs to k. Was there such a name?"""
    if not tokens or tokens[-1].span[1] != subscript.span[0]:
        return False
    at = len(tokens) - 1
    braces = 0
    while at > 0 and (tokens[at].kind == "prime" or tokens[at].text == "}"):
        if tokens[at].text == "}":
            braces += 1
        at -= 1
    name = tokens[at]
    if name.kind != "name" or "_" in name.text or '"' in name.text:
        return False
    if braces and (at == 0 or tokens[at - 1].text != "{"):  # they hold more than the name
        return False
    tokens[at] = name._replace(text=name.text + subscript.text)
    tokens[-1] = tokens[-1]._replace(span=(tokens[-1].span[0], subscript.span[1]))
    return True


def tokenise(text: str) -> list[Token]:
    """Cut the text into tokens, closed by an "end"."""
    plain, origins = _plain(text)
    tokens: list[Token] = []
    for match in _TOKEN.finditer(plain):
        start = origins[match.start()]
        stop = origins[match.end() - 1] + 1
        kind, spelling = _classify(match, start + 1)
        if kind == "space":
            continue
        token = Token(kind, spelling, (start, stop))
        if not (spelling.startswith("_") and _attach_subscript(tokens, token)):
            tokens.append(token)
    tokens.append(Token("end", "", (len(text), len(text))))
    return _with_dotted_names(_with_v_cut_off(tokens), text)


def _with_dotted_names(tokens: list[Token], text: str) -> list[Token]:
    """Make one token of user.active, and of K.M too: the dialect decides which to cut."""
    joined: list[Token] = []
    for token in tokens:
        joined.append(token)
        if [each.kind for each in joined[-3:]] == ["name", "and", "name"]:
            first, sign, _ = joined[-3:]
            span, name = (first.span[0], token.span[1]), f"{first.text}.{token.text}"
            if sign.text == "." and text[slice(*span)] == name and not set('"{') & set(name):
                joined[-3:] = [Token("name", name, span)]
    return joined


def _with_v_cut_off(tokens: list[Token]) -> list[Token]:
    """In Kv~M and (K&M)vN a connective must come where the v is. But uv(x + y) is a product."""
    has_plus = any(token.text == "+" for token in tokens)
    cut: list[Token] = []
    for at, token in enumerate(tokens):
        text, (start, stop) = token.text, token.span
        has_v = token.kind == "name" and len(text) > 1 and "v" in text.lower()
        is_product = has_v and has_plus and (text.islower() or text.isupper())
        if not has_v or is_product or stop - start != len(text):
            cut.append(token)
            continue
        first = int(text[0] in "vV" and at > 0 and tokens[at - 1].kind in ("close", "prime"))
        last = len(text) - (text[-1] in "vV" and tokens[at + 1].kind in ("open", "not"))
        edges = [0, first, last, len(text)]
        if not re.fullmatch(rf"{LETTER}(?:[vV]{LETTER})*", text[first:last]):
            edges = [0, len(text)]
        for left, right in itertools.pairwise(dict.fromkeys(edges)):
            cut.append(Token("name", text[left:right], (start + left, start + right)))
    return cut


def closing_bracket(token: Token) -> str:
    """Give the closing bracket that this one is, or needs."""
    if token.text.endswith("brace"):
        return "}"
    if token.text.endswith("brack"):
        return "]"
    sign = token.text[-1]
    return _BRACKETS.get(sign, sign)
