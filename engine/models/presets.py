"""The table of named models. A new one is a file beside this, and a line here."""

from engine.models import (
    child_sum,
    english,
    feedback,
    learned_stack,
    lstm,
    own,
    precedence,
    templates,
    transformer,
    tree,
    worlds,
)
from engine.models.settings import Setting

PRESETS = {
    preset.name: preset
    for preset in (
        worlds.WORLDS,
        tree.TREE_RNN,
        tree.TREE_LSTM,
        tree.TREE_GATED,
        lstm.LSTM,
        transformer.TRANSFORMER,
        learned_stack.LEARNED_STACK,
        precedence.PRECEDENCE,
        templates.TEMPLATES,
        feedback.FEEDBACK,
        child_sum.CHILD_SUM,
        english.ENGLISH,
        english.ENGLISH_TRANSFORMER,
        own.OWN,
    )
}


def all_settings() -> dict[str, Setting]:
    """Collect the settings of all the presets, by name."""
    return {
        name: setting
        for preset in PRESETS.values()
        for name, setting in preset.settings.described().items()
    }
