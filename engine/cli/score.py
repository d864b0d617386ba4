"""`treelens score`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.table import Column, Table

from engine.cli import options
from engine.data.pairs import Sentence, read_sentences
from engine.errors import InputError, counted
from engine.inference import breakdown
from engine.inference.surprisal import Score
from engine.loading import load

_LONGEST_BAR = 40  # a block for each bit


def word_table(score: Score, heading: str = "Word") -> Table:
    """Make a table with a row and a bar for each word."""
    table = Table(heading, Column("Bits", justify="right"), "", box=box.SIMPLE_HEAD)
    for number, (word, bits) in enumerate(zip(score.words, score.surprisal, strict=True)):
        bar = "█" * min(_LONGEST_BAR, round(bits))
        table.add_row(word, f"{bits:.2f}", "unknown" if number in score.unknown else bar)
    table.add_row("Total", f"{score.total:.2f}", style="bold")
    return table


def _records(sentences: list[Sentence], scores: list[Score]) -> list[dict[str, object]]:
    """Make a row for each word. It ends with its sentence's cells, such as item and condition."""
    headings = dict.fromkeys(heading for each in sentences for heading in each.cells)
    records = []
    for count, (sentence, score) in enumerate(zip(sentences, scores, strict=True), 1):
        for number, (word, bits) in enumerate(zip(score.words, score.surprisal, strict=True)):
            record: dict[str, object] = dict(
                sentence=count,
                position=number + 1,
                word=word,
                surprisal=bits,
                unknown=number in score.unknown,
                method=" ".join([f"bits; {score.method}.", *score.notes]),
            )
            for heading in headings:
                key = f"data_{heading}" if heading in record else heading
                record[key] = sentence.cells.get(heading, "")
            records.append(record)
    return records


def score(
    texts: Annotated[
        list[str] | None, typer.Argument(metavar="[TEXT]...", help="Sentences, each in quotes.")
    ] = None,
    *,
    model: Annotated[
        str, typer.Option(help="A language model: hf:NAME-OR-FOLDER, shakespeare, or a run folder.")
    ],
    data: Annotated[
        Path | None, typer.Option(help="A sentence on each line, or a table of them.")
    ] = None,
    no_start_token: options.NoStartToken = False,
    mask_rest_of_word: options.MaskRestOfWord = False,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", help="Write a row for each word: .csv, .tsv or .jsonl."),
    ] = None,
    as_json: options.AsJson = False,
    encoding: options.Encoding = None,
    skip_bad_rows: options.SkipBadRows = False,
    device: options.Device = None,
    code: options.Code = None,
) -> None:
    """Give each word's surprisal, in bits.

    Words are cut at spaces, and Chinese and Japanese between characters. A causal model reads a
    start token first: the tokeniser's own, or else its end token, or for our models a line break.
    With --no-start-token the first piece counts as 0 bits. A text that is too long is scored in
    windows, each half a window further on. An unknown character costs our models as much as the
    least likely one.

    In a table, the sentences are the column headed sentence or text, or both sentences of each
    pair. The file of -o keeps the table's other columns; for pairs, member says good or bad.

    --json prints the unit, the method and the sentences, each with its text, words, surprisal,
    total, unknown and notes.
    """
    if not texts and data is None:
        raise InputError("give a sentence, or a file of them with --data")
    for number, text in enumerate(texts or (), 1):
        if not text.strip():
            raise InputError(f"sentence {number} is empty")
    if output:
        breakdown.check_predictions_file(output, data)
    from_file, notes = read_sentences(data, encoding, skip_bad_rows) if data else ([], [])
    sentences = [*(Sentence(text, {}) for text in texts or ()), *from_file]
    loaded = load(model, code=code)
    with options.progress_bar("Scoring") as progress:
        scores = loaded.score(
            [each.text for each in sentences],
            no_start_token=no_start_token,
            mask_rest_of_word=mask_rest_of_word,
            device=device,
            progress=progress,
        )
    out = options.console(stderr=as_json)  # standard output must hold the JSON alone
    out.print(f"Surprisal in bits, from {loaded.name}: {scores[0].method}")
    if output:
        breakdown.write_records(_records(sentences, scores), output)
        out.print(f"Wrote {counted(len(scores), 'sentence')} to {output}")
    if as_json:
        summaries = [each.summary() for each in scores]
        print(json.dumps({"unit": "bits", "method": scores[0].method, "sentences": summaries}))
    elif not output:
        for each in scores:
            options.print_uncut(out, word_table(each))
    notes += [*loaded.all_notes, *(note for each in scores for note in each.notes)]
    for note in dict.fromkeys(notes):
        out.print(f"Note: {note}")
