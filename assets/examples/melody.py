"""A task of your own whose answer is a sequence: `mirror(do + re)` is the tune `do re re do`.

treelens train --code melody.py --task melody --model transformer
"""

from engine import ExactTask


class Melody(ExactTask):
    name = "melody"
    atoms = "do re mi fa"
    infix = [["+"]]
    functions = {"twice": 1, "mirror": 1}
    examples = ["mirror(do + re)", "twice(mi) + mirror(fa + twice(do))"]
    drops_brackets = True
    train_depth, test_depth = 4, 5

    def generate(self, depth, rng):
        if depth == 0:
            return rng.choice(self.atoms)
        inner = self.generate(depth - 1, rng)
        if rng.random() < 0.4:
            return f"{rng.choice(list(self.functions))}({inner})"
        return f"({inner} + {self.generate(rng.randrange(depth), rng)})"

    def value(self, atom):
        return [atom]  # a list, so models write it word by word

    def apply(self, operator, tune, other=None):
        if operator == "+":
            return tune + other
        return tune + (tune if operator == "twice" else tune[::-1])


TASK = Melody()
