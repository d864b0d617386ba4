"""Hugging Face models. They are built here, and nothing reaches a network."""

import errno
import importlib.util
import io
import json
import shutil
import sys
from pathlib import Path
from random import Random
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import errors

import engine
from engine.analysis.ablation import head_effects
from engine.analysis.reruns import Reruns
from engine.pretrained.hub import HubSource, NeedsDownload
from tests import tiny_pretrained
from tests.support import close

KINDS = ["bert", "distilbert", "roberta", "gpt2", "gemma", "opt"]
END = "<|endoftext|>"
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
    close(side.states, torch.cat(own.hidden_states[: 2 if kind == "opt" else 3]), 1e-5)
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


def test_an_analysis_needs_only_the_model_s_sites(tiny):
    model = tiny["distilbert"].model
    trace = model.trace(SENTENCE)
    effects = head_effects(Reruns(trace))
    assert abs(effects[0].effect) > 1e-3
    for layer, head, effect, _ in effects:
        without = model.trace(SENTENCE, edits=[engine.Ablate(layer, head)]).verdict
        change = without.probabilities[trace.verdict.prediction] - trace.verdict.confidence
        assert effect == pytest.approx(change, abs=1e-5)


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
    assert tiny["gpt2"].model.trace("the cat é").sides[0].symbols == [
        "the",
        "␣cat",
        "␣",
        "é₁",
        "é₂",
    ]


def as_conllu(sentence):
    words = (word.split("/") for word in sentence.split())
    rows = (
        f"{n}\t{w}\t_\tX\t_\t_\t{head}\t{rel}\t_\t_\n" for n, (w, head, rel) in enumerate(words, 1)
    )
    return "".join(rows) + "\n"


@pytest.mark.parametrize(("kind", "start"), [("bert", ""), ("roberta", ""), ("gpt2", END)])
def test_the_best_head_for_a_relation_is_found(tiny, kind, start, cli, tmp_path):
    (tmp_path / "dev.conllu").write_text("".join(map(as_conllu, ARCS)))
    printed = cli("heads", f"hf:{tiny[kind].folder}", "--data", tmp_path / "dev.conllu", "--json")
    det = json.loads(printed)["relations"]["det"]

    picking, scoring = hits = np.zeros((2, 2, 2, 2))  # half, direction, layer, head
    for number, sentence in enumerate(Random(0).sample(ARCS, 3)):
        words, heads, relations = zip(*(word.split("/") for word in sentence.split()), strict=True)
        text = start + " ".join(words)
        pieces = torch.cat(own_output(tiny[kind], text).attentions).numpy()
        ends = [stop for _, stop in tiny[kind].tokenizer(text).encodings[0].offsets]
        owners = np.array([text[:end].count(" ") if end > len(start) else -1 for end in ends])
        member = (owners[:, None] == np.arange(len(words))).astype(float)  # (pieces, words)
        between = (member / member.sum(0)).T @ pieces @ member * (1 - np.eye(len(words)))
        chosen = np.where(between.any(-1), between.argmax(-1), -1)
        for word in np.flatnonzero(np.array(relations) == "det"):
            head = int(heads[word]) - 1
            hits[number % 2] += [chosen[..., word] == head, chosen[..., head] == word]
    best = int(det["direction"] == "head to dependent"), det["layer"], det["head"]
    assert picking[best] == picking.max()
    assert det["accuracy"] == scoring[best] / det["n"]
    assert (det["n"], det["baseline"], det["offset"]) == (2, 1 / 2, 1)


def test_a_habit_of_looking_at_the_first_token_is_no_relation(tmp_path):
    library, _ = tiny_pretrained.save("gpt2", tmp_path)
    with torch.no_grad():  # one key stands out at position 0, and every query seeks it
        library.transformer.wpe.weight[0, 0] = 1000
        attend = library.transformer.h[0].attn.c_attn  # its columns: query, key, value
        attend.weight[0, 16], attend.weight[1:, 16], attend.bias[0] = 1, 0, 30
        library.transformer.wpe.weight[1:, 0] = torch.linspace(-9, 0, 33)  # and else the latest
    library.save_pretrained(tmp_path)
    model = engine.load(f"hf:{tmp_path}")
    assert model.trace("a b c d e f").sides[0].attention[0, 0, :, 0].min() > 0.9

    rng = Random(0)
    rows = []
    for root in [5, 6, 7, 8] * 10:
        arcs = [(0, "root") if n == root else (root, "dep") for n in range(2, 9)]
        words = [f"{rng.choice('abcdefg')}/{to}/{name}" for to, name in [(root, "nsubj"), *arcs]]
        rows.append(as_conllu(" ".join(words)))
    (tmp_path / "random.conllu").write_text("".join(rows))
    subject = engine.relation_heads(model, tmp_path / "random.conllu").relations["nsubj"]
    assert subject.accuracy < 0.5
    assert (subject.baseline, subject.offset) == (1, None)
    assert np.shape(subject.heads) == model.trace("a").sides[0].attention.shape[:2]
    assert subject.heads[subject.layer][subject.head] == subject.accuracy
    assert subject.directions[subject.layer][subject.head] == subject.direction

    (tmp_path / "same.conllu").write_text(rows[0] * 10)  # no sentence is in both halves
    with pytest.raises(ValueError, match="too few arcs"):
        engine.relation_heads(model, tmp_path / "same.conllu")


def test_a_spare_token_is_refused_only_where_it_is_typed(tiny):
    model = tiny["gemma"].model
    assert len(model.predict("the cat")[0].probabilities) < len(tiny["gemma"].tokenizer)
    with pytest.raises(ValueError, match="no vector for the token '<image>'"):
        _ = model.trace("the <image>").sides[0].attention


def test_a_classifier_is_tested_on_label_names_or_their_numbers(tiny, tmp_path):
    model, texts = tiny["distilbert"].model, ["a good film .", "the film is bad", "not a cat"]
    answers = [verdict.prediction for verdict in model.predict(texts)]
    wrong = {"dull": "fun", "fun": "dull"}[answers[2]]
    for spell in (str, ["dull", "fun"].index):
        rows = [f"{spell(a)},{t}" for a, t in zip([*answers[:2], wrong], texts, strict=True)]
        (tmp_path / "reviews.csv").write_text("\n".join(["label,text", *rows]))
        assert model.evaluate(tmp_path / "reviews.csv")["accuracy"] == pytest.approx(2 / 3)
    with pytest.raises(ValueError, match="holds no minimal pairs"):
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


def test_the_hub_is_offline_while_a_model_opens(folder, monkeypatch):
    was_offline = []
    read = transformers.AutoConfig.from_pretrained

    def watched(*arguments, **options):
        was_offline.append(huggingface_hub.is_offline_mode())
        return read(*arguments, **options)

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(transformers.AutoConfig, "from_pretrained", watched)
    engine.load(f"hf:{folder}")
    assert was_offline and all(was_offline) and not huggingface_hub.is_offline_mode()


def refusal(kind, status):
    error = kind.__new__(kind)
    error.response = SimpleNamespace(status_code=status)
    return error


@pytest.fixture
def hub(folder, tmp_path, monkeypatch):
    """Stands in for the library's two calls to the network, and records them."""
    hub = SimpleNamespace(cache=tmp_path / "cache", fetched=[], looks=0)
    hub.cache.mkdir()
    (folder / "pytorch_model.bin").write_text("a pickle")
    (folder / "own.py").write_text("code")

    def list_files(name, **_):
        hub.looks += 1
        if name != "someone/tiny":
            raise OSError from refusal(errors.RepositoryNotFoundError, 401)
        return [
            SimpleNamespace(filename=f.name, file_size=f.stat().st_size, commit_hash="0")
            for f in folder.iterdir()
        ]

    def fetch(name, file, tqdm_class, cache_dir=None):
        if cache_dir is None:
            hub.fetched.append(file)
        size = (folder / file).stat().st_size
        received, written = tqdm_class(), tqdm_class()  # as Xet makes them
        for bar, share in ((received, 0.8), (written, 0.3), (received, 0.4), (written, 0.7)):
            bar.update(share * size)
        return shutil.copy(folder / file, cache_dir or hub.cache)

    def find(name, file, revision=None):
        return str(hub.cache / file) if (hub.cache / file).exists() else None

    monkeypatch.setattr(huggingface_hub, "snapshot_download", list_files)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fetch)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", find)
    return hub


@pytest.mark.parametrize("replies", [None, "n", "y\nn", "y\ny"])
def test_nothing_is_fetched_until_the_person_agrees(hub, folder, replies, monkeypatch, capsys):
    keyboard = io.StringIO(f"{replies}\n")
    keyboard.isatty = lambda: replies is not None
    monkeypatch.setattr(sys, "stdin", keyboard)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    (folder / "merges.txt").write_bytes(bytes(3_000_000))
    (folder / "pytorch_model.bin").write_bytes(bytes(2_000_000))
    if replies == "y\ny":
        assert engine.load("hf:someone/tiny").kind == "masked"
        assert hub.fetched[-1] == "model.safetensors"
        assert not {"own.py", "pytorch_model.bin"} & set(hub.fetched)
    else:
        with pytest.raises(ValueError, match="treelens download someone/tiny"):
            engine.load("hf:someone/tiny")
        assert not hub.fetched
    assert bool(hub.looks) == ("takes 3 MB" in capsys.readouterr().err) == ("y" in str(replies))


def test_only_what_is_missing_is_fetched_whatever_the_shards_are_called(tiny, hub, folder):
    (folder / "model.safetensors").unlink()
    tiny["bert"].library.save_pretrained(folder, max_shard_size="8KB")
    index = folder / "model.safetensors.index.json"
    index.write_text(index.read_text().replace("model-0", "model.safetensors-0"))
    shards = [
        file.rename(folder / file.name.replace("model-0", "model.safetensors-0")).name
        for file in sorted(folder.glob("model-0*"))
    ]
    assert len(shards) > 1
    assert engine.load("hf:someone/tiny", download=True).kind == "masked"
    for lost in (["tokenizer_config.json", "tokenizer.json"], shards[:1]):
        hub.fetched.clear()
        for name in lost:
            (hub.cache / name).unlink()
        with pytest.raises(NeedsDownload):
            engine.load("hf:someone/tiny", download=False)
        assert engine.load("hf:someone/tiny", download=True).kind == "masked"
        assert hub.fetched == lost


@pytest.mark.parametrize(
    ("lost", "cause"), [("model.safetensors", "pickle"), ("tokenizer.json", "no tokeniser")]
)
def test_a_model_that_could_not_open_is_not_fetched(hub, folder, lost, cause, cli):
    (folder / lost).unlink()
    assert cause in cli("download", "someone/tiny", code=2)
    assert not hub.fetched


def test_a_download_s_progress_only_rises(hub, cli):
    told = []
    size = int(cli("download", "--size", "someone/tiny").split()[1])
    HubSource.named("hf:someone/tiny").download(lambda *progress: told.append(progress))
    assert told == sorted(told) and 0 < told[0][0] < told[-1][0] == told[-1][1] == size
    assert size == sum(Path(hub.cache, name).stat().st_size for name in hub.fetched)
    assert "has no such model" in cli("download", "someone/else", code=2)
    assert "neither a folder nor" in cli("download", "not a name", code=2)


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (type("TransportError", (Exception,), {})("no route"), "a network? (no route)"),
        (refusal(errors.GatedRepoError, 401), "it is gated"),
        (errors.OfflineModeIsEnabled(), "HF_HUB_OFFLINE"),
        (OSError(errno.ENOSPC, "No space left on device"), "is full"),
        (RuntimeError("IO Error: No space left on device (os error 28)"), "is full"),
        (OSError(errno.EACCES, "Permission denied", "cache"), "Permission denied: 'cache'"),
    ],
)
def test_a_failed_download_names_its_cause(hub, error, cause, cli, monkeypatch):
    def fail(*_, **__):
        raise OSError("the library's own words") from error

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fail)
    said = cli("download", "someone/tiny", code=2)
    assert cause in said and ("network" in said) == ("network" in cause)
