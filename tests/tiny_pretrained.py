"""Hugging Face models with random weights, small enough to build in a test."""

import tokenizers
import torch
import transformers

WORDS = "the cat dog sat saw on mat a film is not good bad . , un ##watch ##able ##s".split()
_SIZES = dict(
    hidden_size=16, num_hidden_layers=2, num_attention_heads=2, max_position_embeddings=34
)
_LABELS = dict(id2label={0: "dull", 1: "fun"}, label2id={"dull": 0, "fun": 1})


def _word_pieces():
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    return transformers.BertTokenizer(vocab={piece: n for n, piece in enumerate(pieces)})


def _byte_pairs(kind, specials):
    pieces = [*specials, *sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())]
    merges = [("t", "h"), ("th", "e"), ("a", "t"), ("Ġ", "c"), ("Ġc", "at"), ("Ġ", "s")]
    pieces += ["".join(merge) for merge in merges]
    return kind(vocab={piece: n for n, piece in enumerate(pieces)}, merges=merges)


def _untrained(kind):
    options = dict(_SIZES, initializer_range=0.5)  # so that attention is far from even
    if kind == "bert":
        tokenizer, model = _word_pieces(), transformers.BertForMaskedLM
        options |= dict(intermediate_size=16)
    elif kind == "distilbert":
        tokenizer, model = _word_pieces(), transformers.DistilBertForSequenceClassification
        options |= dict(_LABELS, hidden_dim=16)
    elif kind == "roberta":
        specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
        tokenizer = _byte_pairs(transformers.RobertaTokenizer, specials)
        model = transformers.RobertaModel
        options |= dict(intermediate_size=16)
    elif kind == "albert":  # its layers are all one block
        tokenizer, model = _word_pieces(), transformers.AlbertForMaskedLM
        options |= dict(intermediate_size=16, embedding_size=8)
    elif kind == "bert-pairs":
        tokenizer, model = _word_pieces(), transformers.BertForSequenceClassification
        options |= dict(_LABELS, intermediate_size=16)
    elif kind == "llama":  # its start token is not its end token, and neither is number 0
        tokenizer = _byte_pairs(transformers.GPT2Tokenizer, ["<pad>", "<|endoftext|>", "<s>"])
        tokenizer.bos_token = "<s>"
        model = transformers.LlamaForCausalLM
        options |= dict(intermediate_size=16, num_key_value_heads=1)
    elif kind in ("opt", "gemma"):
        tokenizer = _byte_pairs(transformers.GPT2Tokenizer, ["<|endoftext|>"])
        model, more = {
            "opt": ("OPTForCausalLM", dict(ffn_dim=16, word_embed_proj_dim=8, init_std=0.5)),
            "gemma": (
                "Gemma3ForCausalLM",
                dict(intermediate_size=16, num_key_value_heads=1, head_dim=8, sliding_window=6),
            ),
        }[kind]
        model = getattr(transformers, model)
        options |= more
    else:
        tokenizer = _byte_pairs(transformers.GPT2Tokenizer, ["<|endoftext|>"])
        model = transformers.GPT2LMHeadModel
        if kind == "gpt2-classifier":  # with no padding token, the library runs no batch of it
            model = transformers.GPT2ForSequenceClassification
        options |= dict(bos_token_id=0, eos_token_id=0)
    config = model.config_class(vocab_size=len(tokenizer), attn_implementation="eager", **options)
    if kind == "gemma":
        tokenizer.add_tokens(["<image>"], special_tokens=True)  # the model has no vector for it
    return model(config).eval(), tokenizer


def save(kind, folder):
    """Gives the library's own model and tokeniser."""
    torch.manual_seed(0)
    model, tokenizer = _untrained(kind)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model, tokenizer
