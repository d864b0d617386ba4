"""Surprisal, against the library called plainly and against our own models' verdicts."""

import csv
import json
import math

import numpy as np
import pytest
import torch
import transformers

import engine
from engine.pretrained import language as pretrained_language
from engine.pretrained.prefix_tree import prefix_trees
from engine.user import torch_modes
from engine.user.torch_modes import WithOneDnn
from tests import library_scores, tiny_pretrained
from tests.support import close

TEXTS = ["the cat sat", "the cat", "the cat saw a dog.", "a unwatchable cat", "the cat sat", "é"]
BITS = 1 / math.log(2)


@pytest.mark.parametrize("start", [True, False])
@pytest.mark.parametrize("kind", ["gpt2", "llama", "gemma", "opt"])
def test_a_causal_model_scores_as_the_library_does(pretrained, kind, start, monkeypatch):
    monkeypatch.setattr(pretrained_language, "_TREE_NODES", 14)  # several trees, and texts in none
    built = pretrained(kind)
    assert built.model.network.encoder.runs_trees or kind == "gemma"
    for text, score in zip(TEXTS, built.model.score(TEXTS, no_start_token=not start), strict=True):
        own = library_scores.causal(built.library, built.tokenizer, text, start)
        assert score.total == pytest.approx(own.sum() * BITS, abs=1e-3)
        assert score.words == text.split()
        assert (built.tokenizer.bos_token if start else "no start token") in score.method


def test_a_word_is_the_sum_of_its_pieces(pretrained):
    built = pretrained("gpt2")
    own = library_scores.causal(built.library, built.tokenizer, "the cat sat") * BITS
    assert built.tokenizer.tokenize("the cat sat") == ["the", "Ġcat", "Ġs", "at"]
    close(built.model.score(" the cat sat ")[0].surprisal, [own[0], own[1], own[2:].sum()], 1e-4)


@pytest.mark.parametrize("rest_of_word", [False, True])
@pytest.mark.parametrize("kind", ["bert", "albert"])
def test_a_masked_model_scores_by_pseudo_log_likelihood(pretrained, kind, rest_of_word):
    built = pretrained(kind)
    scores = built.model.score(TEXTS, mask_rest_of_word=rest_of_word)
    for text, score in zip(TEXTS, scores, strict=True):
        own = library_scores.masked(built.library, built.tokenizer, text, rest_of_word)
        assert score.total == pytest.approx(own.sum() * BITS, abs=1e-3)
    assert ("later pieces" in scores[0].method) == rest_of_word
    assert [score.unknown for score in scores] == [[], [], [], [], [], [0]]


def test_our_own_text_model_scores_as_it_predicts():
    model = engine.load("shakespeare")
    text = "Thou art"
    verdicts = model.predict(["\n" + text[:at] for at in range(len(text))])
    bits = [-math.log2(v.probabilities[c]) for v, c in zip(verdicts, text, strict=True)]
    close(model.score([text])[0].surprisal, [sum(bits[:4]), sum(bits[4:])], 1e-4)
    assert model.score("Thou é")[0].unknown == [1]


def test_a_long_text_is_scored_in_stated_windows(pretrained):
    built = pretrained("gpt2")  # it reads 34 pieces
    (score,) = built.model.score("the" + " cat" * 59)
    ids = torch.tensor([0, *built.tokenizer(score.text).input_ids])
    for piece in (1, 34, 35, 51, 52, 60):
        start = 0 if piece <= 34 else 17 * math.ceil((piece - 34) / 17)
        with torch.no_grad():
            own = built.library(ids[None, start:piece]).logits[0, -1].log_softmax(-1)[ids[piece]]
        assert score.surprisal[piece - 1] == pytest.approx(-own.item() * BITS, abs=1e-3)
    assert "windows" in score.notes[0] and not built.model.score("the" + " cat" * 33)[0].notes
    with pytest.raises(ValueError, match="at most 34 pieces"):
        pretrained("bert").model.score(score.text)


def test_shared_beginnings_are_read_once():
    (tree,) = prefix_trees([[1, 2, 3], [1, 4], [1, 2, 5], [1, 2]], max_nodes=9)
    assert (tree.ids, tree.depths) == ([1, 2, 3, 5, 4], [0, 1, 2, 2, 1])
    assert np.flatnonzero(tree.visible()[3]).tolist() == tree.paths[2] == [0, 1, 3]


def test_a_model_that_ignores_positions_takes_no_trees(tmp_path, monkeypatch):
    library, tokenizer = tiny_pretrained.save("gpt2", tmp_path)
    forward = transformers.GPT2Model.forward

    def deaf(self, *arguments, position_ids=None, **options):
        return forward(self, *arguments, **options)

    monkeypatch.setattr(transformers.GPT2Model, "forward", deaf)
    model = engine.load(f"hf:{tmp_path}")
    assert not model.network.encoder.runs_trees
    own = [library_scores.causal(library, tokenizer, text).sum() * BITS for text in TEXTS]
    close([score.total for score in model.score(TEXTS)], own, 1e-4)


@pytest.mark.skipif(not WithOneDnn.suits(torch.device("cpu")), reason="torch has no oneDNN here")
@pytest.mark.parametrize("kind", ["gpt2", "llama"])
@pytest.mark.parametrize("fault", [None, "wrong", "missing"])
def test_onednn_is_used_only_if_it_gives_what_torch_does(tmp_path, monkeypatch, kind, fault):
    library, tokenizer = tiny_pretrained.save(kind, tmp_path)
    to_mkldnn, shapes = torch.Tensor.to_mkldnn, []

    def converted(rows):
        if fault == "missing":
            raise RuntimeError("could not create a primitive")
        shapes.append(rows.shape)
        return to_mkldnn(rows + 1 if fault else rows)

    monkeypatch.setattr(torch_modes, "_LARGE_MATRIX", 0)
    monkeypatch.setattr(torch.Tensor, "to_mkldnn", converted)
    model = engine.load(f"hf:{tmp_path}")
    shapes.clear()
    own = [library_scores.causal(library, tokenizer, text).sum() * BITS for text in TEXTS]
    close([score.total for score in model.score(TEXTS)], own, 1e-4)
    assert bool(shapes) == (fault is None)


def test_bad_input_is_refused(pretrained):
    gpt2, bert = pretrained("gpt2").model, pretrained("bert").model
    patch = engine.Patch(0, 0, 0, np.zeros(16))
    for work, cause in [
        (lambda: gpt2.score(["a", "  "]), "item 1: the sentence is empty"),
        (lambda: gpt2.score([3]), "is a string"),
        (lambda: gpt2.score("a", mask_rest_of_word=True), "masks nothing"),
        (lambda: gpt2.score("a", edits=patch), "patch"),
        (lambda: gpt2.score("a", device="cuda:99"), "no device"),
        (lambda: bert.score("a", no_start_token=True), "special tokens"),
        (lambda: bert.score("a [MASK]"), "cannot be scored"),
        (lambda: pretrained("distilbert").model.score("a"), "no language model"),
        (lambda: engine.load("lstm").score("a"), "no language model"),
        (lambda: engine.load("lstm", device="cuda"), "traced on the CPU"),
    ]:
        with pytest.raises(ValueError, match=cause):
            work()


def test_a_file_of_sentences_becomes_a_table(cli, tmp_path):
    (tmp_path / "a.txt").write_text("Well, my lord\n\n=SUM(A1) now\n")
    (tmp_path / "a.csv").write_text('id,sentence\n1,"Well, my lord"\n2,=SUM(A1) now\n')
    command = "score", "--model", "shakespeare", "--data"
    printed = json.loads(cli(*command, tmp_path / "a.txt", "--json", "-o", tmp_path / "out.csv"))
    assert printed == json.loads(cli(*command, tmp_path / "a.csv", "--json"))
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8").splitlines()))
    assert [row["word"] for row in rows] == ["Well,", "my", "lord", "'=SUM(A1)", "now"]
    bits = [each for sentence in printed["sentences"] for each in sentence["surprisal"]]
    close([float(row["surprisal"]) for row in rows], bits)
    assert printed["unit"] == "bits" and printed["method"] in rows[0]["method"]
    assert "a.csv" in cli(*command, tmp_path / "a.csv", "-o", tmp_path / "a.csv", code=2)


# Text as people write it


def test_a_stray_space_does_not_change_the_next_word(pretrained):
    tidy, stray, other = pretrained("gpt2").model.predict(["the cat", "the cat  ", "the cat."])
    assert tidy.probabilities == stray.probabilities != other.probabilities


def test_what_cannot_be_seen_in_a_text_is_noted(pretrained):
    scores = pretrained("gpt2").model.score(["a café", "a\xa0café", "a cafe\u0301", "a  café"])
    assert [bool(score.notes) for score in scores] == [False, True, True, True]


def test_pieces_are_shown_as_text_and_unknown_ones_are_marked(pretrained):
    side = pretrained("gpt2").model.trace("a❤\tb").sides[0]
    assert side.symbols == ["a", "❤₁", "❤₂", "❤₃", "⇥", "b"]
    side = pretrained("bert").model.trace("a ❤").sides[0]
    assert side.symbols[2] == engine.by_word(side).symbols[2] == "❤→[UNK]"


def test_chinese_is_not_one_long_word(pretrained):
    model = pretrained("gpt2").model
    assert engine.by_word(model.trace("我爱猫 a").sides[0]).tokens == ("我", "爱", "猫", "a")
    assert model.score("我爱猫 a")[0].words == ["我", "爱", "猫", "a"]


@pytest.mark.parametrize("kind", ["bert", "bert-pairs"])
def test_two_sentences_are_read_with_their_segments(pretrained, kind):
    built = pretrained(kind)
    texts = "the cat sat", "a [MASK] film" if kind == "bert" else "a good film"
    encoded = built.tokenizer(*texts, return_tensors="pt")
    with torch.no_grad():
        own = built.library(**encoded, output_attentions=True)
        without = built.library(encoded.input_ids, output_attentions=True)
    trace = built.model.trace(*texts)
    close(trace.sides[0].attention, torch.cat(own.attentions), 1e-5)
    assert (own.attentions[0] - without.attentions[0]).abs().max() > 0.01
    logits = own.logits[0, 6] if kind == "bert" else own.logits[0]
    assert trace.verdict.confidence == pytest.approx(logits.softmax(-1).max().item(), abs=1e-5)
    assert engine.by_word(trace.sides[0]).tokens[4:6] == ("[SEP]", "a")


def test_a_classifier_of_pairs_is_tested_on_pairs(pretrained, tmp_path):
    model = pretrained("bert-pairs").model
    pairs = [("the cat sat", "a good film"), ("a dog saw", "not a bad cat")]
    verdicts = model.predict(pairs)
    rows = [f"{v.prediction},{a},{b}" for v, (a, b) in zip(verdicts, pairs, strict=True)]
    (tmp_path / "nli.csv").write_text("\n".join(["label,premise,hypothesis", *rows]))
    loss = -np.mean([math.log(verdict.confidence) for verdict in verdicts])
    assert model.evaluate(tmp_path / "nli.csv")["loss"] == pytest.approx(loss, abs=1e-5)
