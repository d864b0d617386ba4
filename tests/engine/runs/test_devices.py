"""Choosing a device. Stand-ins play the GPUs."""

from types import SimpleNamespace

import pytest
import torch

from engine.backends import on_torch
from engine.runs.devices import choose_backend

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device\nMore"


@pytest.fixture
def cards(monkeypatch):
    """Gives a list to fill with each card's capability and error."""
    cards, ones = [], torch.ones

    def card(device):
        return cards[torch.device(device).index]

    def ones_on_card(size, device):
        if error := card(device)[1]:
            raise RuntimeError(error)
        return ones(size)

    monkeypatch.setattr(torch, "ones", ones_on_card)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(cards))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(cards))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: card(device)[0])
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "Card")
    return cards


@pytest.mark.parametrize(
    ("capability", "error", "advice"),
    [
        ((6, 1), NO_KERNEL, "no code for the Card.*whl/cu126$"),
        ((7, 0), NO_KERNEL, "whl/cu126$"),
        ((12, 0), NO_KERNEL, "whl/cu130$"),
        ((8, 6), "CUDA error: the device is busy\nMore", "the device is busy$"),
    ],
)
def test_a_card_that_cannot_add_is_not_used(cards, capability, error, advice):
    cards.append((capability, error))
    assert choose_backend("auto", "auto") == ("numpy", "cpu")
    assert "cuda" not in on_torch.devices()
    with pytest.raises(ValueError, match=advice):
        choose_backend("auto", "cuda")


def test_the_card_that_will_be_used_is_the_one_tried(cards, monkeypatch):
    cards += [((8, 6), None), ((6, 1), NO_KERNEL)]
    assert choose_backend("auto", "auto") == ("torch", "cuda")
    with pytest.raises(ValueError, match="cu126"):
        choose_backend("auto", "cuda:1")
    monkeypatch.setenv("LOCAL_RANK", "1")
    with pytest.raises(ValueError, match="cu126"):
        choose_backend("auto", "cuda", processes=2)


def test_mps_is_used_only_by_name(cards, monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert choose_backend("auto", "auto") == ("numpy", "cpu")
    assert choose_backend("auto", "mps") == ("torch", "mps")
    assert on_torch.devices() == ["mps", "cpu"]


@pytest.mark.parametrize("is_mps", [False, True])
def test_the_cache_of_mps_is_emptied_now_and_then(is_mps, monkeypatch):
    emptied = []
    monkeypatch.setattr(torch.mps, "empty_cache", lambda: emptied.append(1))
    for _ in range(100):
        on_torch.trim_cache(SimpleNamespace(is_mps=is_mps))
    assert len(emptied) == 5 * is_mps
