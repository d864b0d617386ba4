"""Every spelling of a formula's parts, as tokens that remember where they were typed."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from engine.errors import ParseError, quoted
from engine.trees.tree import Span

_SPELLINGS = {
    "not": r"not ¬ ∼ ~ ! - ˜ \neg \lnot \sim \overline \bar {\sim}",
    "and": r"and ∧ ⋀ · ⋅ ∙ • * & && /\ ^ \land \wedge \cdot \&",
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
    "space": r"$ \( \) \[ \] \, \; \: \! \left \right \quad \qquad \big \Big \bigg \Bigg"
    r" \bigl \bigr \Bigl \Bigr \biggl \biggr \displaystyle",
}
_KINDS = {spelling: kind for kind, all_ in _SPELLINGS.items() for spelling in all_.split()}
_AMBIGUOUS = {"<=": "write -> or <-", ">=": "write -> or <-", ">>": "write ->", "<<": "write <-"}
_SIGNS = sorted((s for s in [*_KINDS, *_AMBIGUOUS] if not s[-1].isalnum()), key=len, reverse=True)
_SUBSCRIPT = r"(?:(?<=_)\{[\w\s,]+\})?"
_TOKEN = re.compile(
    rf"""(?P<space>\s+|\\\s)
      | \\not=|\\not\\equiv\b
      | (?P<iff>(?i:if\s+and\s+only\s+if)\b)
      | \\(?:text|math|operator)[a-z]*\s*\{{\s*(?P<styled>\w+)\s*\}}(?P<index>_\w*{_SUBSCRIPT})?
      | (?P<command>\\[A-Za-z]+)(?P<greek_index>_\w*{_SUBSCRIPT})?
      | (?P<word>\w+{_SUBSCRIPT})
      | {"|".join(map(re.escape, _SIGNS))} | .""",
    re.VERBOSE | re.DOTALL,
)
_DASHES = dict.fromkeys("−–—‐‑‒", "-")
_BRACKETS = {"(": ")", "[": "]", "{": "}"}


class Token(NamedTuple):
    kind: str  # a key of _SPELLINGS, "name" or "end"
    text: str
    span: Span

    def __str__(self) -> str:
        return "the end" if self.kind == "end" else quoted(self.text)


def _plain(text: str) -> tuple[str, Sequence[int]]:
    """Pasted text without its typography, and the typed position of each character left."""
    if text.isascii():
        return text, range(len(text))
    plain: list[str] = []
    origins: list[int] = []
    for position, character in enumerate(text):
        if unicodedata.category(character) == "Cf" or character in "\ufe0e\ufe0f":
            continue
        if plain and len(joined := unicodedata.normalize("NFC", plain[-1] + character)) == 1:
            plain[-1] = joined
            continue
        simple = character if character in _KINDS else unicodedata.normalize("NFKC", character)
        if "₀" <= character <= "₉" and not "₀" <= text[position - 1] <= "₉":
            simple = "_" + simple
        simple = _DASHES.get(simple, simple)
        plain += simple
        origins += [position] * len(simple)
    return "".join(plain), origins


def _greek(command: str) -> str | None:
    if command.startswith("\\var"):  # a letter of its own, which pasted text could not tell apart
        return _greek("\\" + command[4:]) and command[1:]
    name = command[1:].replace("ambda", "amda")  # Unicode's spelling
    try:
        case = "CAPITAL" if name[:1].isupper() else "SMALL"
        return unicodedata.lookup(f"GREEK {case} LETTER {name.upper()}")
    except KeyError:
        return None


def _classify(match: re.Match[str], position: int) -> tuple[str, str]:
    text = match[0]
    if match["space"] or match["iff"]:
        return "space" if match["space"] else "iff", text
    if text in _KINDS:
        return _KINDS[text], text
    if text in _AMBIGUOUS:
        raise ParseError(f"{text} differs between languages; {_AMBIGUOUS[text]}", position)
    if match["command"]:
        if not (letter := _greek(match["command"])):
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
    return "name", re.sub(r"[{}\s]", "", text)


def tokenise(text: str) -> tuple[list[Token], list[str]]:
    """The tokens, closed by an "end", and notes on any choice that was made."""
    plain, origins = _plain(text)
    tokens, notes = [], []
    for match in _TOKEN.finditer(plain):
        start, stop = origins[match.start()], origins[match.end() - 1] + 1
        kind, spelling = _classify(match, start + 1)
        if kind != "space":
            tokens.append(Token(kind, spelling, (start, stop)))
    spellings = {token.text for token in tokens}
    if "~" in spellings and any(text[1:].isalpha() and text[0] == "\\" for text in spellings):
        notes.append("~ is read as not, though LaTeX would make it a space.")
    if "^" in spellings:
        if spellings & {"&", "&&", "|", "||"}:
            tokens = [t._replace(kind="xor") if t.text == "^" else t for t in tokens]
            notes.append("^ is read as xor, because the formula also uses & or |.")
        else:
            notes.append("^ is read as and.")
    return [*tokens, Token("end", "", (len(text), len(text)))], notes


def bracket(token: Token) -> str:
    """The closing bracket that this one is, or needs."""
    sign = {"brace": "}", "brack": "]"}.get(token.text[-5:], token.text[-1])
    return _BRACKETS.get(sign, sign)
