"""Hugging Face models. They are built here, and nothing reaches a network."""

import importlib.util
import io
import json
import shutil
import sys
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers

import engine
from engine.runs.hub import HubRun
from tests import tiny_pretrained
from tests.support import close

KINDS = ["bert", "distilbert", "roberta", "gpt2"]
SENTENCE = "the cats saw a film."
ARCS = [
    "the/2/det cat/3/nsubj saw/0/root a/5/det dog/3/obj",
    "a/3/det unwatchable/3/amod film/4/nsubj sat/0/root",
    "the/2/det dogs/3/nsubj saw/0/root the/6/det bad/6/amod cat/3/obj",
]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    built = {}
    for kind in KINDS:
        folder = tmp_path_factory.mktemp(kind)
        library, tokenizer = tiny_pretrained.save(kind, folder)
        built[kind] = SimpleNamespace(
            folder=folder, library=library, tokenizer=tokenizer, model=engine.load(f"hf:{folder}")
        )
    return built


def own_output(built, text):
    ids = built.tokenizer(text, return_tensors="pt")["input_ids"]
    with torch.no_grad():
        return built.library(ids, output_attentions=True, output_hidden_states=True)


@pytest.mark.parametrize("kind", KINDS)
def test_maps_and_states_are_the_library_s(tiny, kind):
    side, own = tiny[kind].model.trace(SENTENCE).sides[0], own_output(tiny[kind], SENTENCE)
    close(side.attention, torch.cat(own.attentions), 1e-5)
    close(side.states, torch.cat(own.hidden_states), 1e-5)
    assert side.attention.std() > 0.1


def test_each_kind_of_head_gives_its_own_answer(tiny):
    verdict = tiny["distilbert"].model.predict(SENTENCE)[0]
    expected = own_output(tiny["distilbert"], SENTENCE).logits[0].softmax(-1)
    close([verdict.probabilities[label] for label in ("dull", "fun")], expected, 1e-5)

    for kind, text, position in (("gpt2", "the cat", -1), ("bert", "the [MASK] sat", 2)):
        verdict = tiny[kind].model.predict(text)[0]
        expected = own_output(tiny[kind], text).logits[0, position].softmax(-1)
        assert verdict.confidence == pytest.approx(float(expected.max()), abs=1e-5)
        assert verdict.prediction.startswith(tiny[kind].tokenizer.decode([expected.argmax()]))

    assert "type [MASK]" in tiny["bert"].model.predict(SENTENCE)[0].notes[0]
    assert "has no head" in tiny["roberta"].model.predict(SENTENCE)[0].notes[0]


def test_a_head_that_is_off_is_one_whose_output_weights_are_zero(tiny, tmp_path):
    library, tokenizer = tiny_pretrained.save("distilbert", tmp_path)
    library.distilbert.transformer.layer[0].attention.out_lin.weight.data[:, 8:] = 0
    own = own_output(SimpleNamespace(library=library, tokenizer=tokenizer), SENTENCE)
    model = tiny["distilbert"].model
    trace = model.trace(SENTENCE, edits=[engine.Ablate(layer=0, head=1)])
    close(trace.sides[0].attention, torch.cat(own.attentions), 1e-5)
    close(trace.verdict.probabilities["fun"], own.logits[0].softmax(-1)[1], 1e-5)
    assert abs(trace.verdict.confidence - model.trace(SENTENCE).verdict.confidence) > 1e-3
    with pytest.raises(ValueError, match="patch"):
        model.trace(SENTENCE, edits=[engine.Patch(0, 0, 0, np.zeros(16))])


def test_attention_to_a_word_is_summed_and_from_it_averaged(tiny):
    text = "a unwatchable film"
    pieces = tiny["bert"].model.trace(text).sides[0]
    words = engine.by_word(pieces)
    assert pieces.tokens[2:5] == ("un", "##watch", "##able")
    assert words.tokens == ("[CLS]", "a", "unwatchable", "film", "[SEP]")
    assert text[slice(*words.spans[2])] == "unwatchable"
    close(words.attention[..., 1, 2], pieces.attention[..., 1, 2:5].sum(-1), 1e-6)
    close(words.attention[..., 2, 3], pieces.attention[..., 2:5, 5].mean(-1), 1e-6)


def test_pieces_of_bytes_are_shown_as_text(tiny):
    assert tiny["gpt2"].model.trace("the cat é").sides[0].symbols == ["the", "␣cat", "␣", "�", "�"]


def as_conllu(sentence):
    words = (word.split("/") for word in sentence.split())
    rows = (
        f"{n}\t{w}\t_\tX\t_\t_\t{head}\t{rel}\t_\t_\n" for n, (w, head, rel) in enumerate(words, 1)
    )
    return "".join(rows) + "\n"


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_the_best_head_for_a_relation_is_found(tiny, kind, cli, tmp_path):
    (tmp_path / "dev.conllu").write_text("".join(map(as_conllu, ARCS)))
    printed = cli("heads", f"hf:{tiny[kind].folder}", "--data", tmp_path / "dev.conllu", "--json")
    det = json.loads(printed)["relations"]["det"]

    hits = np.zeros((2, 2, 2))  # direction, layer, head
    for sentence in ARCS:
        words, heads, relations = zip(*(word.split("/") for word in sentence.split()), strict=True)
        text = " ".join(words)
        pieces = torch.cat(own_output(tiny[kind], text).attentions).numpy()
        ends = [stop for _, stop in tiny[kind].tokenizer(text).encodings[0].offsets]
        owners = np.array([text[:end].count(" ") if end else -1 for end in ends])
        member = (owners[:, None] == np.arange(len(words))).astype(float)  # (pieces, words)
        between = (member / member.sum(0)).T @ pieces @ member * (1 - np.eye(len(words)))
        chosen = between.argmax(-1)
        for word in np.flatnonzero(np.array(relations) == "det"):
            head = int(heads[word]) - 1
            hits += [chosen[..., word] == head, chosen[..., head] == word]
    assert (det["n"], det["baseline"], det["offset"]) == (5, 3 / 5, 1)
    assert det["accuracy"] == hits.max() / 5
    assert (
        hits[int(det["direction"] == "head to dependent"), det["layer"], det["head"]] == hits.max()
    )


def test_a_classifier_is_tested_on_label_names_or_their_numbers(tiny, tmp_path):
    model, texts = tiny["distilbert"].model, ["a good film .", "the film is bad", "not a cat"]
    answers = [verdict.prediction for verdict in model.predict(texts)]
    wrong = {"dull": "fun", "fun": "dull"}[answers[2]]
    for spell in (str, ["dull", "fun"].index):
        rows = [f"{spell(a)},{t}" for a, t in zip([*answers[:2], wrong], texts, strict=True)]
        (tmp_path / "reviews.csv").write_text("\n".join(["label,text", *rows]))
        assert model.evaluate(tmp_path / "reviews.csv")["accuracy"] == pytest.approx(2 / 3)
    with pytest.raises(ValueError, match="no classifier"):
        tiny["gpt2"].model.evaluate(tmp_path / "reviews.csv")


@pytest.mark.parametrize(("kind", "most"), [("distilbert", 34), ("roberta", 32), ("gpt2", 34)])
def test_a_long_text_is_refused_and_not_cut(tiny, kind, most):
    model = tiny[kind].model
    text = "the" + " cat" * (most - (1 if kind == "gpt2" else 3))
    assert model.trace(text).sides[0].attention.shape[-1] == most
    with pytest.raises(ValueError, match=f"at most {most} pieces, and this has {most + 1}"):
        _ = model.trace(text + " cat").sides[0].attention


@pytest.fixture
def folder(tiny, tmp_path):
    return shutil.copytree(tiny["bert"].folder, tmp_path / "copy")


def change_config(folder, **changes):
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))


def test_a_pickle_is_not_loaded(tiny, folder):
    torch.save(tiny["bert"].library.state_dict(), folder / "pytorch_model.bin")
    change_config(folder, transformers_weights="pytorch_model.bin")
    with pytest.raises(ValueError, match="pickle"):
        engine.load(f"hf:{folder}")
    change_config(folder, transformers_weights=None)
    (folder / "model.safetensors").unlink()
    with pytest.raises(ValueError, match="pickle"):
        engine.load(f"hf:{folder}")


def test_a_model_s_own_code_is_not_run(folder):
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w').close()")
    change_config(folder, auto_map={"AutoConfig": "own.Config", "AutoModelForMaskedLM": "own.M"})
    assert engine.load(f"hf:{folder}").kind == "masked"
    change_config(folder, model_type="own")
    with pytest.raises(ValueError, match="runs no such code"):
        engine.load(f"hf:{folder}")
    assert not (folder / "ran").exists()


def test_missing_weights_are_not_made_up(folder):
    change_config(folder, num_hidden_layers=3)
    with pytest.raises(ValueError, match=r"its weights lack .*layer\.2"):
        engine.load(f"hf:{folder}")


def test_a_model_whose_attention_we_cannot_follow_is_refused(folder):
    ours = transformers.AttentionInterface()["treelens"]

    def skewed(module, query, *rest, **options):
        return ours(module, 1.01 * query, *rest, **options)

    transformers.AttentionInterface.register("treelens", skewed)
    try:
        with pytest.raises(ValueError, match="cannot follow"):
            engine.load(f"hf:{folder}")
    finally:
        transformers.AttentionInterface.register("treelens", ours)


def test_a_missing_extra_is_named(folder, cli, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda n: None if n == "transformers" else find(n)
    )
    assert "extra `hub`" in cli("predict", "a film", "--model", f"hf:{folder}", code=2)


@pytest.fixture
def hub(folder, tmp_path, monkeypatch):
    """Stands in for the library's two calls to the network. Gives the files that were fetched."""
    cache, fetched = tmp_path / "cache", []
    cache.mkdir()
    (folder / "pytorch_model.bin").write_text("a pickle")
    (folder / "own.py").write_text("code")

    def list_files(name, **_):
        if name != "someone/tiny":
            raise OSError from type(
                "Missing", (Exception,), {"response": SimpleNamespace(status_code=404)}
            )()
        return [
            SimpleNamespace(filename=f.name, file_size=f.stat().st_size) for f in folder.iterdir()
        ]

    def fetch(name, file, tqdm_class):
        fetched.append(file)
        tqdm_class().update((folder / file).stat().st_size)
        shutil.copy(folder / file, cache)

    def find(name, file):
        return str(cache / file) if (cache / file).exists() else None

    monkeypatch.setattr(huggingface_hub, "snapshot_download", list_files)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fetch)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", find)
    return fetched


@pytest.mark.parametrize("reply", [None, "n", "y"])
def test_nothing_is_fetched_until_the_person_agrees(hub, reply, monkeypatch):
    keyboard = io.StringIO(f"{reply}\n")
    keyboard.isatty = lambda: reply is not None
    monkeypatch.setattr(sys, "stdin", keyboard)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    if reply == "y":
        assert engine.load("hf:someone/tiny").kind == "masked"
        assert hub[-1] == "model.safetensors"
        assert not {"own.py", "pytorch_model.bin"} & set(hub)
    else:
        with pytest.raises(ValueError, match="treelens download someone/tiny"):
            engine.load("hf:someone/tiny")
        assert not hub


def test_a_download_tells_its_progress_and_why_it_failed(hub, cli, monkeypatch):
    told = []
    HubRun.named("hf:someone/tiny").download(lambda *progress: told.append(progress))
    assert told == sorted(told) and 0 < told[0][0] < told[-1][0] == told[-1][1]
    assert "has no model someone/else" in cli("download", "someone/else", code=2)
    assert "neither a folder nor" in cli("download", "not a name", code=2)

    def offline(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", offline)
    assert "is there a network? (no route)" in cli("download", "someone/tiny", code=2)
