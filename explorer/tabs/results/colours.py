"""Which colour and symbol each curve has."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from engine.analysis.comparison import Curve
from engine.runs.config import presets_for
from explorer.scenes.theme import Theme

# One for each colour, so that colour is not the only sign.
SYMBOLS = "o", "s", "t1", "d", "t", "p", "x", "star", "t2", "h", "t3", "+"
_MORE_COLOURS = "#a8674d", "#e0218a", "#7a9a01", "#0f9fb5"  # which suit both themes
_FIRST = "tree-rnn", "lstm", "transformer"  # compared most often, so they differ most in colour


def colours(theme: Theme) -> tuple[str, ...]:
    return *theme.series, *_MORE_COLOURS


class Slots:
    """Gives each curve a number among the colours, which it keeps from chart to chart.

    Only when a task has had more curves than there are colours can two with one number meet.
    One of them then moves.
    """

    def __init__(self) -> None:
        self._by_task: dict[str, dict[str, int]] = defaultdict(dict)  # by the curve's key

    def of(self, curves: Sequence[Curve]) -> list[int]:
        shown: dict[str, int] = {}
        for curve in sorted(curves, key=lambda each: each.key not in self._known(each)):
            known = self._known(curve)
            if curve.key not in known or known[curve.key] in shown.values():
                known[curve.key] = self._free_slot(curve, list(shown.values()))
            shown[curve.key] = known[curve.key]
        return [shown[curve.key] for curve in curves]

    def _known(self, curve: Curve) -> dict[str, int]:
        return self._by_task[curve.config.task]

    def _free_slot(self, curve: Curve, shown: list[int]) -> int:
        """Its preset's own if no other has had that, so that separate reports agree too."""
        presets = sorted(presets_for(curve.config.find_task()), key=lambda name: name not in _FIRST)
        usual = presets.index(curve.config.preset)
        uses = Counter(self._known(curve).values())
        slots = [(usual + step) % len(SYMBOLS) for step in range(len(SYMBOLS))]
        return min(slots, key=lambda slot: (shown.count(slot), uses[slot]))
