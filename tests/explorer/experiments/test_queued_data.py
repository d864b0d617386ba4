"""A sweep that is queued in the window reads its data once."""

from tests.support import wait_for


def test_an_edit_after_queuing_reaches_no_run(window, cli, tmp_path, home):
    (data := tmp_path / "pairs.tsv").write_text(cli("generate", "--count", 150))
    runs = window.queue("tree-rnn", steps=2, seeds="0-1", data=data, settings="width=8")
    data.write_text("")
    assert len(runs) == 2
    wait_for(lambda: not any(run.status().state in ("queued", "running") for run in runs))
    assert all(run.results_file.exists() for run in runs)
    wait_for(lambda: not list((home / "permits").iterdir()))
