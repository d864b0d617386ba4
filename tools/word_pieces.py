"""Make assets/words from BERT's input table: python tools/word_pieces.py (needs the hub extra).

Runs that read English depend on these files, so a changed recipe must write another name.
"""

from pathlib import Path

import numpy as np
import safetensors
from huggingface_hub import hf_hub_download

from engine.models.word_pieces import LEVELS, PIECES_FILE, VECTORS_FILE, WIDTH
from engine.runs import storage

SOURCE = "google-bert/bert-base-uncased"
RANGE = 2.6  # in standard deviations; beyond it, a number is clipped


def make() -> None:
    pieces = Path(hf_hub_download(SOURCE, "vocab.txt")).read_text("utf-8").split("\n")[:-1]
    with safetensors.safe_open(hf_hub_download(SOURCE, "model.safetensors"), "numpy") as file:
        table = file.get_tensor("bert.embeddings.word_embeddings.weight")
    kept = [row for row, piece in enumerate(pieces) if not piece.startswith("[unused")]
    table = table[kept]

    # Each row is normalised, as BERT does before it uses one; then principal components.
    table = (table - table.mean(1, keepdims=True)) / table.std(1, keepdims=True)
    is_latin = [pieces[row].isascii() and len(pieces[row]) > 1 for row in kept]
    table -= table[is_latin].mean(0)
    _, _, axes = np.linalg.svd(table[is_latin], full_matrices=False)
    vectors = table @ axes[:WIDTH].T
    vectors /= vectors[is_latin].std()

    # Four bits a number keep more of the table than eight bits for half as many.
    steps = 2 * RANGE * vectors[is_latin].std(0) / (LEVELS - 1)
    levels = (vectors / steps + (LEVELS - 1) / 2).round().clip(0, LEVELS - 1).astype(np.uint8)
    packed = levels[:, : WIDTH // 2] * LEVELS + levels[:, WIDTH // 2 :]
    VECTORS_FILE.parent.mkdir(exist_ok=True)
    storage.write_tensors(VECTORS_FILE, {"packed": packed.astype(np.uint8), "steps": steps})
    PIECES_FILE.write_text("".join(f"{pieces[row]}\n" for row in kept), "utf-8", newline="\n")


if __name__ == "__main__":
    make()
