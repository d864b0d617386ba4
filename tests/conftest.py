import os
from functools import cache
from pathlib import Path
from types import SimpleNamespace

# Before numpy and Qt load. Child processes inherit these.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["TREELENS_JOBS"] = "1"  # a tiny run is over before another process has started
os.environ["QT_QPA_PLATFORM"] = "windows" if os.name == "nt" else "offscreen"
os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parents[1])
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each child compiles all of Treelens again

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# The core, what is read from it, and the window's first tab. They start few processes.
QUICK = (
    "engine/autograd", "engine/nn", "engine/models/test_presets", "engine/test_recursive",
    "engine/tasks", "engine/inference/test_api", "engine/inference/test_edits",
    "stories/test_lecture",
)  # fmt: skip


@pytest.fixture(autouse=True, scope="session")
def short_tests_after_training():
    """At its full size, the generated test set costs a tiny run more than its training does."""
    from engine.tasks.sources import Source

    def short_test(source, whole_test=Source.test):
        examples = whole_test(source)
        return examples if source.path else examples[::16]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Source, "test", short_test)
        yield


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("TREELENS_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "share"))  # where the trash is
    (tmp_path / "share").mkdir()
    return tmp_path / "home"


@pytest.fixture
def public_data():
    folder = Path(os.environ.get("TREELENS_DATA", "missing"))
    if not folder.is_dir():
        pytest.skip("TREELENS_DATA does not name the public data")
    return folder.resolve()


@pytest.fixture(scope="session")
def pretrained(tmp_path_factory):
    """Gives a tiny Hugging Face model of a kind: ours, the library's own, and its tokeniser."""
    import engine
    from tests import tiny_pretrained

    @cache
    def build(kind):
        folder = tmp_path_factory.mktemp(kind, numbered=True)
        library, tokenizer = tiny_pretrained.save(kind, folder)
        name = f"hf:{folder}"
        model = engine.load(name)
        return SimpleNamespace(name=name, model=model, library=library, tokenizer=tokenizer)

    return build


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, checks its exit code, and gives what it printed."""
    from engine.cli import main, report
    from explorer.lessons.command import mark
    from explorer.render import draw_report, render

    def run(*arguments, code=0):
        capsys.readouterr()
        words = [str(argument) for argument in arguments]
        found = main(words, render=render, mark=mark, report=report.command(draw_report))
        out, err = capsys.readouterr()
        assert found == code, err
        return err if code else out

    return run


@pytest.fixture
def window(qtbot, monkeypatch):
    from engine.errors import spelling
    from explorer.app.application import WindowSpelling
    from tests.driver import Driver

    # Or every pause on the Train tab would start a process.
    monkeypatch.setattr("explorer.experiments.estimate._PAUSE", 10**9)
    with spelling(WindowSpelling()):
        driver = Driver(qtbot)
        yield driver
        driver.finish()


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run only the tests in QUICK")


def pytest_ignore_collect(collection_path, config):
    if config.getoption("--quick") and collection_path.name.startswith("test_"):
        name = collection_path.relative_to(Path(__file__).parent).as_posix()
        return not name.startswith(QUICK)
    return None


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no CUDA device")
