"""`treelens explain`."""

import json
from typing import Annotated

import typer

from engine.analysis import explanation
from engine.analysis.ablation import NEGLIGIBLE
from engine.analysis.preference import PairExplanation
from engine.cli import options
from engine.cli.score import word_table
from engine.errors import InputError, quoted
from engine.loading import load
from engine.paths import BUNDLED_MODELS

_HEADS_LISTED = 8


def _print_pair(found: PairExplanation) -> None:
    out = options.console()
    for name, score in zip("AB", found.scores, strict=True):
        options.print_uncut(out, word_table(score, f"Word of {name}"))
    if found.run is None:
        return
    title = "The logit lens, where the choice is made"
    tokens = found.tokens if found.patching else []
    out.print(f"Each state's share of the change, in %. {title}:" if tokens else f"{title}:")
    table = options.table("Layer", *tokens, "Likeliest", "Bits")
    for layer, (piece, bits) in enumerate(found.lens()):
        effect = found.patching.effect[layer] if found.patching else ()
        shares = [str(round(100 * share) or "") for share in effect]
        table.add_row(str(layer or "input"), *shares, repr(piece), f"{bits:+.1f}")
    options.print_uncut(out, table)
    off = {(layer, head): bits for layer, head, bits in found.heads()}
    shares_by_head = {(layer, head): f"{share:.0%}" for layer, head, share in found.heads(True)}
    table = options.table("Layer", "Head", "Share, if patched", "Bits, if off")
    for layer, head in list(shares_by_head or off)[:_HEADS_LISTED]:
        share = shares_by_head.get((layer, head), "")
        table.add_row(str(layer + 1), str(head + 1), share, f"{off[layer, head]:+.2f}")
    out.print(table)


def explain(
    a: options.First,
    b: options.Second = None,
    model: options.ModelName = None,
    as_json: options.AsJson = False,
    code: options.Code = None,
    slots: options.Slots = None,
    change: Annotated[
        str | None,
        typer.Option(metavar="WORD=OTHER", help="In a minimal pair: the change to follow."),
    ] = None,
    no_start_token: options.NoStartToken = False,
    device: options.Device = None,
) -> None:
    """Find the smallest rewrite that mends a mistake, or why a sentence is preferred.

    For logic, each subformula is replaced by shorter ones of the same meaning, the smallest first,
    until the answer comes right. For ListOps and your own task, a part is replaced by its value.

    For a language model, the margin is log2 P(A) - log2 P(B). Most of it is usually won at one
    piece, the choice, and that is what the rest explains. If the sentences are decided where they
    first differ, --change names the word to follow; by default it is a change of a word's number
    that works against the choice. If they are decided later, the change is from A to B.

    \b
    The keys of --json:
      truth, prediction  Labels; the truth is null where there is none.
      rewrite            The part as it was, what it becomes, and the new left
                         and right.
      heads              Each layer, head and effect on the truth's probability,
                         largest first.

    \b
    For a language model's pair, the effect is in bits, and there are more:
      margin             In bits.
      method, sentences  As from score.
      choice             The pieces to choose from, and the bits by which the
                         first leads.
      patching           The tokens, and as effect each state's share of the
                         change, layers by tokens. Also what was, what it
                         becomes, and the bits after that.
      heads              Each also has its share of the change, as patched.
      lens               For each layer, the likeliest piece and the choice's
                         bits.
    """
    word, sign, other = (change or "").partition("=")
    if change is not None and not (word and sign):
        raise InputError(f"--change takes WORD=OTHER, such as keys=key, not {quoted(change)}")
    loaded = load(model or BUNDLED_MODELS / "worlds", code=code, slots=slots, device=device)
    trace = loaded.trace(a) if b is None else loaded.trace(a, b)
    found = explanation.explain(
        trace, change=(word.strip(), other) if change else None, no_start_token=no_start_token
    )
    out = options.console(stderr=as_json)  # standard output must hold the JSON alone
    if as_json:
        print(json.dumps(found.summary()))
    out.print(found.answer, style="bold")
    out.print(found.sentence)
    if isinstance(found, PairExplanation):
        if not as_json:
            _print_pair(found)
        for note in [f"Method: {found.scores[0].method}.", *(f"Note: {n}" for n in found.notes)]:
            out.print(note)
        return
    if found.heads and abs(found.heads[0].effect) < NEGLIGIBLE:
        out.print("No head matters here by itself.")
    elif found.heads and not as_json:
        out.print(f"\nWith one head off, the probability of {found.target_text} changes most by:")
        table = options.table("Layer", "Head", "Points")
        for layer, head, effect, _ in found.heads[:_HEADS_LISTED]:
            table.add_row(str(layer + 1), str(head + 1), f"{100 * effect:+.2f}")
        out.print(table)
    for note in found.trace.verdict.notes:
        out.print(f"Note: {note}")
