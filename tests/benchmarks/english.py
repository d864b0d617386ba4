"""How long English takes to load and to answer, and how much it adds to the package."""

import time
import zlib

import threadpoolctl

import engine
from engine import paths
from tests.benchmarks.timing import in_turn, report

THIRTY_WORDS = (
    "Although the first hour drags and the dialogue rarely rises above the ordinary, the last act "
    "is so tense and so strangely moving that {} people will stay."
)

if __name__ == "__main__":
    threadpoolctl.threadpool_limits(1)
    start = time.perf_counter()
    english = engine.load("english")
    english.predict("A first sentence.")
    print(f"Loading, and a first answer: {time.perf_counter() - start:.2f} s")
    transformer = engine.load("english-transformer")
    assert len(transformer.trace(THIRTY_WORDS.format(0)).sides[0].tokens) == 30
    times = in_turn(  # each sentence differs, or its parse would be remembered
        english=lambda number: english.predict(THIRTY_WORDS.format(1000 + number)),
        transformer=lambda number: transformer.predict(THIRTY_WORDS.format(2000 + number)),
    )
    report("30 words", times, "english")
    files = [*paths.BUNDLED_MODELS.glob("english*/*"), *(paths.ASSETS / "words").iterdir()]
    stored = sum(file.stat().st_size for file in files)
    packed = sum(len(zlib.compress(file.read_bytes())) for file in files)
    print(f"In the package: {stored / 1e6:.1f} MB, or {packed / 1e6:.1f} MB compressed")
