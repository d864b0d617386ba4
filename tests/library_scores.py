"""The `transformers` library called plainly, one sentence at a time. It is our oracle."""

import numpy as np
import torch


@torch.no_grad()
def causal(model, tokenizer, text, start=True):
    """The surprisal in nats of each piece that has one before it."""
    ids = tokenizer(text, add_special_tokens=False).input_ids
    ids = torch.tensor([tokenizer.bos_token_id] * start + ids)
    rows = model(ids[None]).logits[0, :-1].log_softmax(-1)
    return -rows[torch.arange(len(rows)), ids[1:]].numpy()


@torch.no_grad()
def masked(model, tokenizer, text, rest_of_word=False):
    """The surprisal in nats of each piece, with that piece masked."""
    encoded = tokenizer(text)
    words = encoded.word_ids()
    nats = []
    for at in range(1, len(words) - 1):
        ids = torch.tensor(encoded.input_ids)
        for later in range(at, len(words) if rest_of_word else at + 1):
            if words[later] == words[at]:
                ids[later] = tokenizer.mask_token_id
        nats.append(-model(ids[None]).logits[0, at].log_softmax(-1)[encoded.input_ids[at]].item())
    return np.array(nats)


@torch.no_grad()
def patching_map(model, tokenizer, prompt, changed, good, bad):
    """Patch each of GPT-2's or Llama's states, with a whole pass for each cell."""
    ids, other = (
        torch.tensor(
            [[tokenizer.bos_token_id, *tokenizer(text, add_special_tokens=False).input_ids]]
        )
        for text in (prompt, changed)
    )
    good, bad = (tokenizer(word, add_special_tokens=False).input_ids[0] for word in (good, bad))
    base = model.base_model
    blocks = base.h if hasattr(base, "h") else base.layers

    def margin(ids):
        logits = model(ids, use_cache=False).logits[0, -1]
        return (logits[good] - logits[bad]).item()

    donors = model(other, output_hidden_states=True).hidden_states
    before, after = margin(ids), margin(other)
    shares = np.zeros((len(donors), ids.shape[1]))
    for layer, at in np.ndindex(shares.shape):

        def patch(module, inputs, layer=layer, at=at):
            states = inputs[0].clone()
            states[0, at] = donors[layer][0, at]
            return (states, *inputs[1:])

        with [*blocks, model.lm_head][layer].register_forward_pre_hook(patch):
            shares[layer, at] = (margin(ids) - before) / (after - before)
    return shares
