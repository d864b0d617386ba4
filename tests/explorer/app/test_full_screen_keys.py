"""The keys that present a panel. A stand-in gives each system's usual ones."""

import pytest
from PySide6.QtGui import QKeySequence


@pytest.mark.parametrize("usual", ["Ctrl+Meta+F", "F11"])
def test_f11_and_the_system_s_own_key_both_present(usual, monkeypatch, request, qtbot):
    monkeypatch.setattr(QKeySequence, "keyBindings", lambda _: [QKeySequence(usual)])
    window = request.getfixturevalue("window")
    for keys, is_presenting in ((usual, True), ("F11", False)):
        qtbot.keySequence(window.window, QKeySequence(keys))
        window.settle()
        assert window.window.isFullScreen() == is_presenting
