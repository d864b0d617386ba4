"""`treelens heads`."""

import json
from typing import Annotated

import typer
from rich.table import Table

from engine.analysis.ablation import SAMPLE, HeadRanking, rank_heads
from engine.analysis.relations import RelationHeads, are_relations_meant, relation_heads
from engine.cli import options
from engine.inference.evaluation import headed
from engine.loading import load
from engine.metrics import number_text


def heads(
    model: options.ModelArgument,
    data: options.Data = None,
    sample: Annotated[
        int | None, typer.Option(help=f"The most examples: all of --data, or {SAMPLE} without it.")
    ] = None,
    label_column: options.LabelColumn = None,
    encoding: options.Encoding = None,
    as_json: options.AsJson = False,
    code: options.Code = None,
    skip_bad_rows: options.SkipBadRows = False,
    device: options.Device = None,
) -> None:
    """Rank the attention heads by the accuracy or MSE without each, or, on CoNLL-U, by relation.

    --json prints the ablation (each layer, head and accuracy, the lowest first), the accuracy with
    every head on, and the number of examples as n. For numbers, mse stands in place of accuracy.

    On CoNLL-U, a head chooses for each word the other word that gets most of its attention, with
    special tokens left out. Half of the sentences pick the best head for each relation, in either
    direction, and the other half score it. The baseline is picked in the same way from rules that
    ignore the words: a fixed offset, or the first word. An idle head rests on the first token, so
    a model such as GPT-2 here reads its start token first.

    --json then prints the relations. Each has its layer, head, direction and accuracy, the best
    offset (null for the first word) with its accuracy as baseline, the n arcs, and every head's
    figure as heads and directions.
    """
    loaded = load(model, code=code, device=device)
    found: HeadRanking | RelationHeads
    with options.progress_bar("Trying each head") as progress:
        if data and not label_column and are_relations_meant(loaded, data, encoding):
            found = relation_heads(
                loaded,
                data,
                sample=sample,
                skip_bad_rows=skip_bad_rows,
                encoding=encoding,
                progress=progress,
            )
            heading = (
                f"Picked on half of {found.sentences:,} sentences from {data.name}, "
                "and scored on the rest"
            )
            table = _relation_table(found)
        else:
            found = rank_heads(
                loaded,
                data,
                sample=sample,
                label_column=label_column,
                skip_bad_rows=skip_bad_rows,
                encoding=encoding,
                progress=progress,
            )
            if found.mse is None:
                figure, table = f"{found.accuracy:.2%}", _ablation_table(found)
            else:
                figure, table = f"MSE {number_text(found.mse)}", _error_table(found)
            heading = f"Tested on {found.tested_on}; with every head on, {figure}"
    out = options.console(stderr=as_json)  # standard output must hold the JSON alone
    out.print(heading)
    if as_json:
        print(json.dumps(found.summary()))
    else:
        out.print(table)
    for note in found.notes:
        out.print(headed(note))


def _ablation_table(ranking: HeadRanking) -> Table:
    table = options.table("Layer", "Head", "Accuracy without it", "Points")
    for layer, head, accuracy in ranking.heads:
        points = 100 * (accuracy - ranking.unedited)
        table.add_row(str(layer + 1), str(head + 1), f"{accuracy:.2%}", f"{points:+.2f}")
    return table


def _error_table(ranking: HeadRanking) -> Table:
    table = options.table("Layer", "Head", "MSE without it", "Change")
    for layer, head, mse in ranking.heads:
        change = number_text(mse - ranking.unedited)
        table.add_row(str(layer + 1), str(head + 1), number_text(mse), change)
    return table


def _relation_table(found: RelationHeads) -> Table:
    table = options.table("Relation", "Arcs", "Layer", "Head", "Looks from", "Accuracy", "Baseline")
    for name, best in found.relations.items():
        looks_from = best.direction.split()[0]  # "dependent" or "head"
        place = str(best.layer + 1), str(best.head + 1), looks_from
        rule = "first" if best.offset is None else f"{best.offset:+}"
        baseline = f"{best.baseline:.1%} ({rule})"
        table.add_row(name, f"{best.n:,}", *place, f"{best.accuracy:.1%}", baseline)
    return table
