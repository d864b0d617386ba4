"""A task of your own: the value of an expression such as (3 + 4) * 2, modulo 5.

treelens train --code arithmetic.py --task arithmetic --model tree-gated
"""

from engine import ExactTask

MODULUS = 5


class Arithmetic(ExactTask):
    name = "arithmetic"
    labels = range(MODULUS)
    atoms = "0123456789"
    infix = [["+", "-"], ["*"]]  # * binds more tightly
    examples = ["(3 + 4) * 2", "3 + 4 * 2", "(1 - 2 * (3 + 4)) * (9 - 6) + 8"]
    drops_brackets = True  # generate brackets everything, which would show an LSTM the parse
    train_depth, test_depth = 3, 8
    splits = {"times-nine": lambda text: "* 9" in text}  # for --split times-nine
    settings = dict(steps=1500)

    def generate(self, depth, rng):
        if depth == 0:
            return rng.choice(self.atoms)
        # One operand has the full depth. The other is short, so that length grows slowly.
        depths = [depth - 1, rng.randrange(min(depth, 3))]
        rng.shuffle(depths)
        left, right = (self.generate(each, rng) for each in depths)
        return f"({left} {rng.choice('+-*')} {right})"

    def value(self, atom):
        return int(atom) % MODULUS

    def apply(self, operator, left, right):
        results = {"+": left + right, "-": left - right, "*": left * right}
        return results[operator] % MODULUS


TASK = Arithmetic()
