"""Colour tokens for light and dark, and the style that is made from them."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from string import Template

import numpy as np
from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication

from engine.paths import ASSETS

MONOSPACE = ["DejaVu Sans Mono", "Menlo", "Consolas", "monospace"]
_MID_GREY = 0.179  # the luminance that has the same contrast with black as with white


def luminance(colour: QColor) -> float:
    channels = colour.redF(), colour.greenF(), colour.blueF()
    red, green, blue = (channel**2.2 for channel in channels)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def legible_on(ground: QColor) -> str:
    """Black or white, whichever stands out more."""
    return "#000000" if luminance(ground) > _MID_GREY else "#ffffff"


def _ramp(*stops: str) -> np.ndarray:
    """256 ARGB values through these colours."""
    channels = np.array([QColor(stop).getRgb()[:3] for stop in stops]).T  # type: ignore[index]
    at = np.linspace(0, 255, len(stops))
    r, g, b = (np.interp(np.arange(256), at, c).round().astype(np.uint32) for c in channels)
    return np.uint32(0xFF000000) | r << 16 | g << 8 | b


@dataclass(frozen=True)
class Theme:
    name: str
    page: str  # behind the cards
    card: str
    well: str  # a sunken area on a card
    line: str  # borders
    faint: str  # what is disabled or still to come
    muted: str  # captions
    text: str
    blue: str  # shifts and the selection
    blue_wash: str  # a wash is pale enough to write on
    orange: str  # reduces
    orange_wash: str
    good: str
    bad: str
    solid: str  # a strong neutral fill, as of a badge
    series: tuple[str, ...]  # after Okabe and Ito, who chose them for colour-blind readers

    @cached_property
    def diverging(self) -> np.ndarray:
        return _ramp(self.blue, self.well, self.orange)

    @cached_property
    def sequential(self) -> np.ndarray:
        return _ramp(self.well, self.blue, "#0b2350" if self.name == "light" else "#eaf2ff")

    def valence(self, value: float) -> str:
        """Return a colour from red at -1 to green at 1, pale enough to write on."""
        ramp = self._valences
        return QColor(int(ramp[round(127.5 + 127.5 * 0.62 * min(max(value, -1), 1))])).name()

    def strong_valence(self, value: float) -> str:
        """Return the colour of a dot, from red at -1 through grey to green at 1."""
        ramp = _ramp(self.bad, self.faint, self.good)
        return QColor(int(ramp[round(127.5 + 127.5 * value)])).name()

    @cached_property
    def _valences(self) -> np.ndarray:
        return _ramp(self.bad, self.card, self.good)


LIGHT = Theme(
    "light", "#f3f4f7", "#ffffff", "#f1f3f6", "#dde1e8", "#b9c0cc", "#636c80", "#1b2130",
    "#2361c9", "#e2ecfc", "#d06d08", "#fff4e6", "#137f5b", "#c5304a", "#3e4a66",
    ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b98a00", "#56b4e9", "#3e4a66", "#8a3ffc"),
)  # fmt: skip
DARK = Theme(
    "dark", "#12151c", "#1b202a", "#252b38", "#323a4a", "#556075", "#9aa4b8", "#e7ebf3",
    "#5c9bff", "#1e3152", "#f0953a", "#3a2b1a", "#45c795", "#ff7389", "#aebbd6",
    ("#5c9bff", "#f0803a", "#2fc59b", "#e595c1", "#e6c84a", "#8fdcf5", "#c9d1e0", "#b48cff"),
)  # fmt: skip
PAPER = replace(LIGHT, page=LIGHT.card)
THEMES = {theme.name: theme for theme in (LIGHT, DARK)}

_STYLE = Template(Path(__file__).with_name("style.qss").read_text("utf-8"))


def apply(application: QApplication, theme: Theme, scale: float) -> None:
    """Fusion with explicit colours, since `setColorScheme` needs a desktop."""
    role, palette = QPalette.ColorRole, QPalette(QColor(theme.well), QColor(theme.page))
    colours = {
        theme.text: (role.WindowText, role.Text, role.ButtonText, role.ToolTipText),
        theme.card: (role.Base, role.HighlightedText, role.ToolTipBase),
        theme.blue: (role.Highlight, role.Link, role.Accent),
        theme.muted: (role.PlaceholderText,),
    }
    for colour, roles in colours.items():
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in colours[theme.text]:
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(theme.faint))
    sizes = {"tiny": 11, "small": 12, "font": 13, "medium": 14, "large": 16}
    style = _STYLE.substitute(
        **vars(theme),
        **{name: round(size * scale) for name, size in sizes.items()},
        icons=(ASSETS / "icons").as_posix(),
        mono=", ".join(f'"{family}"' for family in MONOSPACE),
    )
    if style != application.styleSheet():
        if not application.styleSheet():
            application.setStyle("Fusion")
        application.setPalette(palette)
        application.setStyleSheet(style)
