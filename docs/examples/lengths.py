"""A whole view. Copy it into explorer/views, and add "lengths" to NAMES there.

For an animation, subclass `SteppedView`. For keywords in Python, set `options`. To play two traces
in step, write `pair`. `views/meanings` is a short view with controls.
"""

import numpy as np
from engine.models.encoder import Capability
from explorer.draw.layout import cut
from explorer.draw.painter import Hotspot, Panel
from explorer.views.base import View

LENGTHS_PANEL = Panel("lengths", "The length of each token's state. Point at one to highlight it.")


class LengthsView(View):
    name = "lengths"
    needs = frozenset({Capability.STATES})
    suited_to = "a model that shows its states"

    def picture(self, trace, side, options):
        shown = trace.sides[side]
        lengths = np.linalg.norm(shown.states[-1], axis=-1)
        return list(zip(shown.tokens, lengths.tolist(), strict=True))

    def scene(self, picture, options, focus):
        def paint(painter, area):
            area = painter.card(area)
            for position, (token, length) in enumerate(picture):
                row = cut(area, 20)
                painter.text(row, f"{token}  {length:.2f}", bold=position == focus.highlight)
                painter.add_hotspot(row, Hotspot(position))

        return lambda painter, area: painter.panel(LENGTHS_PANEL, area, paint)

    def table(self, picture, options):
        return [("token", "length"), *picture]


VIEW = LengthsView()
