"""Language models beside the `transformers` library: agreement, speed and memory.

    python -m tests.benchmarks.language FOLDER [agreement] [syntaxgym] [scoring] [patching] [memory]

FOLDER has `blimp/`, `syntaxgym/` and `gpt2-verdicts.csv`. The models must have been downloaded.
Times are processor time on one thread. `minicons` is timed too, if it can be imported.
"""

import csv
import importlib.util
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import transformers

import engine
from tests import library_scores

GPT2 = "openai-community/gpt2"
MODELS = [GPT2, "distilbert/distilgpt2", "google-bert/bert-base-uncased", "FacebookAI/roberta-base"]
MODELS.append("HuggingFaceTB/SmolLM2-135M-Instruct")
AWKWARD = ["Naïve cafés cost €5 ❤", "我喜欢猫。", "It isn't  unputdownable, is it?", "Yes"]


def library(name):
    kind = "AutoModelForMaskedLM" if "bert-" in name or "berta" in name else "AutoModelForCausalLM"
    model = getattr(transformers, kind).from_pretrained(name, dtype=torch.float32)
    return model.eval(), transformers.AutoTokenizer.from_pretrained(name)


def sentences_of(file, pairs=None):
    rows = map(json.loads, file.read_text().splitlines()[:pairs])
    return [row[key] for row in rows for key in ("sentence_good", "sentence_bad")]


def timed(function):
    start = time.process_time()
    return function(), time.process_time() - start


def agreement(folder):
    texts = [text for file in sorted(folder.glob("blimp/*")) for text in sentences_of(file, 3)]
    texts += AWKWARD
    for name in MODELS:
        model, tokenizer = library(name)
        ours = engine.load(f"hf:{name}")
        if ours.kind == "masked":
            own = [library_scores.masked(model, tokenizer, text).sum() for text in texts]
            other = ours.score(texts, mask_rest_of_word=True)
        else:
            own = [library_scores.causal(model, tokenizer, text).sum() for text in texts]
            other = ours.score(texts, no_start_token=True)
        gap, control = (  # the control is the other method, which should differ
            np.abs(np.array([each.total for each in scores]) * math.log(2) - own).max()
            for scores in (ours.score(texts), other)
        )
        print(f"{name}: {len(texts)} texts, largest gap {gap:.1e} nats; control {control:.1f}")


def syntaxgym(folder):
    with (folder / "gpt2-verdicts.csv").open() as file:
        published = {(r["suite"], int(r["item"])): r["correct"] for r in csv.DictReader(file)}
    model = engine.load(f"hf:{GPT2}")
    for no_start_token in (True, False):
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch, "items.jsonl")
            model.evaluate(folder / "syntaxgym", no_start_token=no_start_token, predictions=file)
            rows = list(map(json.loads, file.read_text().splitlines()))
        ours = {(row["suite"], int(row["item"]) - 1): str(row["correct"]) for row in rows}
        same = sum(ours.get(key) == verdict for key, verdict in published.items())
        print(f"SyntaxGym, {no_start_token=}: {same} of {len(published)} published verdicts")


def padded(model, tokenizer, texts):
    """The usual way: batches of 32, in the file's order."""
    tokenizer.pad_token = tokenizer.eos_token
    totals = []
    for first in range(0, len(texts), 32):
        some = [tokenizer.bos_token + text for text in texts[first : first + 32]]
        batch = tokenizer(some, padding=True, return_tensors="pt")
        logits = model(**batch, use_cache=False).logits[:, :-1]
        chosen = logits.log_softmax(-1).gather(-1, batch.input_ids[:, 1:, None])[..., 0]
        totals += (-chosen * batch.attention_mask[:, 1:]).sum(1).tolist()
    return totals


def without_onednn(function):
    torch.backends.mkldnn.enabled = False
    try:
        return function()
    finally:
        torch.backends.mkldnn.enabled = True


def scoring(folder, pairs=1000):
    model, tokenizer = library(GPT2)
    ours = engine.load(f"hf:{GPT2}")
    contestants = {
        "padded": lambda texts: padded(model, tokenizer, texts),
        "ours": lambda texts: [each.total * math.log(2) for each in ours.score(texts)],
        "ours without oneDNN": lambda texts: without_onednn(lambda: contestants["ours"](texts)),
    }
    if importlib.util.find_spec("minicons"):
        from minicons.scorer import IncrementalLMScorer

        scorer = IncrementalLMScorer(model, tokenizer=tokenizer)
        options = dict(reduction=lambda x: -x.sum(0).item(), bos_token=True)
        contestants["minicons"] = lambda texts: [
            total
            for first in range(0, len(texts), 32)
            for total in scorer.sequence_score(texts[first : first + 32], **options)
        ]
    totals = dict.fromkeys(contestants, 0.0)
    for file in sorted(folder.glob("blimp/*")):
        texts = sentences_of(file, pairs)
        found = {name: timed(lambda f=f, texts=texts: f(texts)) for name, f in contestants.items()}
        expected, slow = found["padded"]
        print(f"{file.stem}, {len(texts) // 2} pairs")
        for name, (scores, seconds) in found.items():
            totals[name] += seconds
            gap = np.abs(np.array(scores) - expected).max()
            print(
                f"  {name:<22}{seconds:7.1f} s {slow / seconds:5.1f}x   gap {gap:.0e} nats",
                flush=True,
            )
    for name, seconds in totals.items():
        print(f"All: {name:<22}{seconds:7.1f} s {totals['padded'] / seconds:5.1f}x")


def patching(folder):
    from engine.analysis.preference import patch_states, run_for

    model, tokenizer = library(GPT2)
    ours = engine.load(f"hf:{GPT2}")
    for prompt in (
        "The keys to the cabinet",
        "The keys that the man near the old cabinets has lost",
    ):
        found = engine.explain(ours.trace(f"{prompt} are", f"{prompt} is"), change=("keys", "key"))

        def fast(found=found):
            a, choice = found.cuts[0], found.choice
            run = run_for(found.language, a, choice.piece, choice)
            return patch_states(found.language, choice, run, found.change, a.text).effect

        def slow(prompt=prompt):
            changed = prompt.replace("keys", "key")
            return library_scores.patching_map(model, tokenizer, prompt, changed, " are", " is")

        expected, slowly = timed(slow)
        print(f"{prompt!r}: {expected.size} cells, {slowly:.2f} s with a rerun for each")
        for name, function in (("ours", fast), ("without oneDNN", lambda: without_onednn(fast))):
            seconds = statistics.median(timed(function)[1] for _ in range(3))
            gap = np.abs(function() - expected).max()
            print(f"  {name:<16}{seconds:6.2f} s {slowly / seconds:5.1f}x   gap {gap:.0e}")


_MEASURE = """
import gc, resource, sys, engine

def size_of(root):
    seen, waiting = {}, [root]
    while waiting:
        if id(each := waiting.pop()) not in seen and not isinstance(each, type):
            seen[id(each)] = sys.getsizeof(each)
            waiting += gc.get_referents(each)
    return sum(seen.values())

model = engine.load(sys.argv[1])
results = model.results(sys.argv[2])
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
print(peak, round(size_of(results) / 2**20, 1), results.overall.n)
"""


def memory(folder, model=None):
    """BLiMP has 67 files. The samples are taken in turn to make as many.

    Unless a model is named, it is a random GPT-2 of one narrow layer, with the real vocabulary.
    """
    if model is None:
        with tempfile.TemporaryDirectory() as scratch:
            config = transformers.GPT2Config(n_layer=1, n_embd=32, n_head=2)
            transformers.GPT2LMHeadModel(config).save_pretrained(scratch)
            transformers.AutoTokenizer.from_pretrained(GPT2).save_pretrained(scratch)
            return memory(folder, f"hf:{scratch}")
    files = sorted(folder.glob("blimp/*"))
    for count in (1, len(files), 67):
        with tempfile.TemporaryDirectory() as scratch:
            for number in range(count):
                Path(scratch, f"{number}.jsonl").write_text(files[number % len(files)].read_text())
            command = [sys.executable, "-c", _MEASURE, model, scratch]
            peak, kept, pairs = subprocess.check_output(command, text=True).split()
        print(f"{int(pairs):,} pairs: a peak of {peak} MB; the results take {kept} MB", flush=True)


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    for part in sys.argv[2:] or ["agreement", "syntaxgym", "scoring", "patching", "memory"]:
        name, _, argument = part.partition("=")  # as in scoring=200 or memory=hf:FOLDER
        more = [int(argument) if argument.isdigit() else argument] if argument else []
        globals()[name](Path(sys.argv[1]), *more)
