"""Random languages of SCAN's kind, with other words and other rules, for tests and benchmarks."""

import itertools
from random import Random

SYLLABLES = [c + v + e for c in "bdfgklmnprstvz" for v in "aeiou" for e in "bklmpx"]


def language(seed):
    """Give every (input, output), in a random order. Most have two clauses, as in SCAN."""
    rng = Random(seed)
    names = iter(rng.sample(SYLLABLES, 20))
    symbols = iter(f"O{number}" for number in rng.sample(range(20), 20))

    def rule(*templates):
        """Choose a word and its template, in which c is an output word of the rule's own."""
        template, own = rng.choice(templates), [next(symbols)]
        name = next(names)

        def apply(left, right):
            parts = {"x": left and left[1], "y": right and right[1], "c": own}
            words = [*(left[0] if left else []), name, *(right[0] if right else [])]
            return words, [word for slot in template for word in parts[slot]]

        return apply

    verbs = [rule("c")(None, None) for _ in range(rng.randint(3, 5))]
    sides = [rule("c")(None, None) for _ in range(2)]
    joins = [rule("yx", "xy", "xyx", "yyx"), rule("xyy", "yxy", "yxyx", "xcy", "xyxyxy")]
    moves = verbs + [join(verb, side) for join in joins for verb in verbs for side in sides]
    repeats = [rule("xx", "xxx"), rule("xxxx", "xc", "cx", "xcx", "xxx")]
    parts = moves + [repeat(move, None) for repeat in repeats for move in moves]
    links = [rule("xy", "xcy"), rule("yx", "yxy", "ycx")]
    pairs = [link(*pair) for link in links for pair in itertools.product(parts, repeat=2)]
    rows = [(" ".join(words), " ".join(output)) for words, output in parts + pairs]
    rng.shuffle(rows)
    return rows


def write(path, rows):
    path.write_text("".join(f"{text}\t{output}\n" for text, output in [("input", "output"), *rows]))
    return path
