"""What each kind of panel shows, in plain words. A panel's "?" opens its entry."""

from typing import NamedTuple


class Topic(NamedTuple):
    explanation: str
    tells_answer: bool = False  # so a lesson covers the panel while it asks for the answer


TOPICS = {
    "verdict": Topic(
        "The top line is the true answer, where there is one; no model ever sees it. Below it is "
        "each model's own answer, with how sure the model is. Click a model to look inside it.",
        tells_answer=True,
    ),
    # Stack
    "input": Topic(
        "The tokens as the model receives them, read from left to right. In logic an operator "
        "first joins what is on its right, so that a and b becomes ( a ( and b ) ). The filled "
        "token is the one that is being read."
    ),
    "stack": Topic(
        "The model's working memory: a pile of cards, each holding a vector (a list of numbers, "
        "drawn as colours). A shift puts a word's card on top. A reduce replaces the top two "
        "cards by one, which a small network called the cell computes from them."
    ),
    "tree": Topic(
        "Each shift makes a leaf, and each reduce joins two nodes under a parent. The coloured "
        "strip in a node is the start of its vector. Point at a node to see it in full, and turn "
        "the wheel to zoom."
    ),
    "node": Topic(
        "The whole vector of one node: orange is positive and blue negative. For logic, the left "
        "table says when this part is really true, and the right one is read out of the vector "
        "by a separate linear map (a probe). If the two agree, the vector holds the meaning."
    ),
    "states": Topic(
        "An LSTM has no stack: it keeps one state, and changes it at every token. Each column is "
        "that state after a token, with a row for each number. The gates, from 0 to 1, say how "
        "much is let in, kept and shown."
    ),
    "state": Topic(
        "The LSTM's state after one token: c is its memory, and h is what it shows of that. "
        "Orange is positive and blue negative. Point at a token to choose it.",
    ),
    "inside": Topic(
        "The arithmetic of one step, from what goes in to what comes out. Each strip is a vector, "
        "and the equations below give the numbers for one place in it. Point at a strip to follow "
        "another place.",
        tells_answer=True,
    ),
    "latest states": Topic(
        "The newest vector on the left and on the right. At the end it gives the distance between "
        "A and B, which should be small if they mean the same, or else each model's answer.",
        tells_answer=True,
    ),
    # Batch
    "id matrix": Topic(
        "Several inputs run together, one to a row, with each token's number under it. Short rows "
        "end in padding. Filled cells are those that this step works on."
    ),
    "stacks": Topic(
        "What each row has made and not yet used. The small number says where the vector is "
        "stored, so a stack only has to hold numbers and never copies a vector."
    ),
    "call": Topic(
        "The reduces that this step does at once. They go through the cell as the rows of one "
        "matrix, which is much quicker than doing them one by one."
    ),
    "schedules": Topic(
        "Three orders in which to do the same reduces; click one to watch it. Fewer calls are "
        "quicker. The last column shows that all three give the same vectors, up to rounding."
    ),
    # Attention
    "heads": Topic(
        "A transformer has several layers, and each has several heads that look at the input in "
        "their own way. Every small square is one head's pattern. Click one to enlarge it."
    ),
    "head": Topic(
        "Each row is a token that gathers from others, and a strong colour marks the columns "
        "that it takes most from. Outlines mark the input's subtrees; for a plain sentence they "
        "are a parser's guess. Point at a row to see where it looks."
    ),
    "this head": Topic(
        "How much of this head's attention follows the tree, beside a head that goes by distance "
        "alone, and an even spread. Only a lead over both says that it knows the tree. Below is "
        "the model's answer, which moves if you switch heads off, and where one token looks most.",
        tells_answer=True,
    ),
    "next character": Topic(
        "The chance of each character to be drawn next, at this temperature. The text below is "
        "made by drawing one character after another. A low temperature keeps to the "
        "likeliest, and a high one takes more chances.",
        tells_answer=True,
    ),
    # Gradients
    "backward pass": Topic(
        "A gradient says how much the answer would move if a vector were nudged. It is worked out "
        "backwards, from the answer to the words, and training uses it to change the weights. A "
        "stronger colour is a larger gradient.",
        tells_answer=True,
    ),
    "gradient": Topic(
        "One vector's gradient in full. Its size is found twice: by the backward pass, and by "
        "really nudging the vector and running the model again. The two should agree."
    ),
    # Why
    "finding": Topic(
        "Whether the model is right. If it is wrong, Treelens looks for the smallest way to write "
        "the same meaning that the model gets right.",
        tells_answer=True,
    ),
    "culprit": Topic(
        "The red part is the one that the mistake depends on. Written another way, with the same "
        "meaning, it gets the right answer.",
        tells_answer=True,
    ),
    "flow": Topic(
        "One word is changed, and then one vector at a time is copied from the changed run into "
        "the first. A strong colour means that this vector alone carries the change to the "
        "answer. Click a word to change that one.",
        tells_answer=True,
    ),
    "ranking": Topic(
        "Each head is switched off in turn, and the model is run again. The heads whose loss "
        "moves the answer most come first. Click one to see its attention.",
        tells_answer=True,
    ),
    # Meanings
    "key": Topic(
        "Each colour and shape is one true meaning. The figures say how much of the vectors' "
        "spread this flat map keeps, and how often an input's nearest neighbour means the same. "
        "Only the lead over untrained weights was learned."
    ),
    "map": Topic(
        "Each point is the vector of one input, flattened to two dimensions. If the model has "
        "learned meaning, points of one colour lie together. Click a point to load it."
    ),
    "nearest": Topic(
        "The inputs whose vectors are closest to the marked one, and how they really relate to "
        "it. Point at a mark on the map to choose it.",
        tells_answer=True,
    ),
    # Train
    "new runs": Topic(
        "A run trains one model from random weights. Tick the models that you want and press the "
        "blue button; the defaults work. The grey box holds the same thing as a command."
    ),
    "your runs": Topic(
        "Runs train one at a time, and go on if you close the window. Explore opens a run in the "
        "other tabs, where the pictures follow it while it trains."
    ),
    "loss": Topic(
        "How wrong the model is as it trains; lower is better. The line is for the examples that "
        "it learns from, and the dots for examples that are kept back."
    ),
    "validation accuracy": Topic(
        "The share of the kept-back examples that the model gets right. The dashes show the score "
        "for always giving the commonest answer. For a model that predicts numbers, it is their "
        "correlation with the true ones (Pearson's r), which is 1 at best."
    ),
    # Results
    "runs": Topic(
        "Every trained model, with its accuracy on test examples. Longer counts only those that "
        "are larger than any it was trained on. Choose several with Ctrl or Shift."
    ),
    "accuracy by size": Topic(
        "The share of test examples that each model gets right as they grow or, for numbers, its "
        "mean squared error. No model was trained to the right of the cut-off; a long bar means "
        "few examples, and a hollow point that training may hold them. Click a point to list its "
        "mistakes."
    ),
    "confusion": Topic(
        "Each row is a true answer, and each column what the model said. Counts off the diagonal "
        "are mistakes; click a cell to list some. For numbers, each dot is one example."
    ),
    "mistakes": Topic(
        "Examples that the chosen run gets wrong. Click one to open it in the other tabs."
    ),
}
