"""Train a tree model, on our own autograd, to name the relation between two formulas."""

import random

import engine
from engine import autograd, nn, trees
from engine.tasks.logic import relation

WORDS = ["(", ")", "not", "and", "or", "a", "b", "c", "d"]  # ids 0 and 1 must be the brackets
RELATIONS = ["=", "<", ">", "^", "|", "v", "#"]
WIDTH, STEPS, BATCH_SIZE, LEARNING_RATE = 48, 1500, 64, 0.01
rng = random.Random(0)


def formula(operators):
    """Write a random formula as a binary tree, such as ( a ( or ( not b ) ) )."""
    if operators == 0:
        return rng.choice("abcd")
    if rng.random() < 1 / 3:
        return f"( not {formula(operators - 1)} )"
    on_left = rng.randrange(operators)
    left, right = formula(on_left), formula(operators - 1 - on_left)
    return f"( {left} ( {rng.choice(['and', 'or'])} {right} ) )"


def example(pair):
    left, right = ([WORDS.index(word) for word in text.split()] for text in pair)
    return left, right, RELATIONS.index(relation(*pair))


class TreeModel(nn.Module):
    def __init__(self):
        self.embedding = nn.Embedding(len(WORDS), WIDTH)
        self.compose = nn.FullyConnected(2 * WIDTH, WIDTH)  # two layers
        self.norm = nn.LayerNorm(WIDTH)
        self.hidden, self.output = nn.Linear(3 * WIDTH, 128), nn.Linear(128, len(RELATIONS))

    def cell(self, left, right):  # two children, each (nodes, WIDTH), make their parent
        return self.norm(self.compose(nn.cat([left, right], -1)))

    def forward(self, lefts, rights):
        roots = trees.encode(lefts + rights, self.embedding.weight, self.cell, share_subtrees=True)
        a, b = roots.chunk(2)  # each (pairs, WIDTH)
        return self.output(self.hidden(nn.cat([a, b, a * b], -1)).relu())  # (pairs, relations)


def loss_of(model, batch):
    lefts, rights, labels = zip(*batch, strict=True)
    return nn.CrossEntropyLoss()(model(lefts, rights), labels)


pairs = sorted({(formula(rng.randint(0, 3)), formula(rng.randint(0, 3))) for _ in range(15_000)})
rng.shuffle(pairs)
examples = [example(pair) for pair in pairs]
test, train = examples[:1000], examples[1000:]  # no pair is in both

with nn.seeded(0):
    model = TreeModel()
optimiser = nn.AdamW(model.parameters(), LEARNING_RATE, weight_decay=0.1)
batches = (rng.sample(train, BATCH_SIZE) for _ in range(STEPS))
for step, loss in engine.fit(model, batches, loss_of, optimiser):
    optimiser.lr = LEARNING_RATE * nn.one_cycle(step, STEPS)
    if step % 100 == 0:
        print(f"step {step:4}  loss {loss:.3f}")

lefts, rights, labels = zip(*test, strict=True)
with autograd.no_grad():
    is_right = model(lefts, rights).argmax(-1).numpy() == labels
print(f"accuracy {is_right.mean():.2f}")
