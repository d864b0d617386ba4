"""The task of the manual's study: fuzzy logic, with degrees of truth from 0 to 9.

treelens train --code fuzzy.py --model tree-gated --split and-not
"""

from engine import ExactTask


class Fuzzy(ExactTask):
    name = "fuzzy"
    labels = range(10)
    atoms = "0123456789"
    infix = [["or"], ["and"]]  # "and" binds more tightly
    functions = {"not": 1}
    examples = ["7 and not(4)", "not(2 or 5 and 8) or 3"]
    drops_brackets = True
    train_depth, test_depth = 3, 7
    splits = {"and-not": lambda text: "and not" in text}  # "or not" and "not(…) and" stay
    # Every model starts from these, so all get the same number of examples.
    settings = dict(steps=2000, batch_size=64, examples=30_000, validation_size=500)
    settings |= dict(width=48, optimiser="muon", lr=0.01, weight_decay=0.05)

    def generate(self, depth, rng):
        if depth == 0:
            return rng.choice(self.atoms)
        if rng.random() < 0.25:
            return f"not({self.generate(depth - 1, rng)})"
        # One operand has the full depth. The other is short, so that length grows slowly.
        depths = [depth - 1, rng.randrange(min(depth, 3))]
        rng.shuffle(depths)
        left, right = (self.generate(each, rng) for each in depths)
        return f"({left} {rng.choice(['and', 'or'])} {right})"

    def value(self, atom):
        return int(atom)

    def apply(self, operator, *values):
        if operator == "not":
            return 9 - values[0]
        return min(values) if operator == "and" else max(values)


TASK = Fuzzy()
