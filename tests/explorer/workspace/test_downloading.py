"""Downloading in the window. A small program stands in for `treelens download`."""

import sys

from explorer.workspace import hub

CHILD = """
import sys
with open(sys.argv[1], "a") as log:
    print(sys.argv[3], file=log)
if sys.argv[3] == "--lines":
    sys.exit("treelens: the disk is full")
print(0, 1_234_000_000)
"""


def test_the_size_is_told_before_anything_is_fetched(window, tmp_path, monkeypatch):
    log = tmp_path / "log"
    monkeypatch.setattr(hub, "ENGINE", [sys.executable, "-c", CHILD, str(log)])

    def until_told(text):
        window.until(lambda: text in getattr(window.dialog, "text", str)())

    window.menu("Open Hugging Face model")
    window.reply("someone/absent")
    assert not log.exists()
    window.press("Ask for its size")
    until_told("someone/absent takes 1,234 MB")
    assert log.read_text().split() == ["--size"]
    window.press("Download")
    until_told("the disk is full")
    window.press("OK")
