"""What the window calls a model, and the two groups in which it lists them."""

from collections.abc import Iterable

from engine.inference.model import Model
from engine.models.presets import PRESETS
from engine.runs.config import Config

GROUPS = {True: "Told the tree", False: "Not told the tree"}


def title_of(model: Model) -> str:
    """Say in plain words what kind of model it is, such as "Tree LSTM"."""
    return _title(model.config)


def _title(config: Config) -> str:
    preset = PRESETS.get(config.preset)
    if preset is None:  # it is from Hugging Face
        return "Pretrained transformer"
    if config.cell:
        return "Your own cell"
    if config.encoder:
        return f"Your {config.encoder} encoder"
    if config.settings.attends_by_tree:
        return "Tree transformer"
    return preset.title or preset.name


def short_name(model: Model) -> str:
    return short_title(model.config, model.name, model.source.is_bundled)


def short_title(config: Config, name: str, is_bundled: bool) -> str:
    """Name a model where only one name fits. A person's own runs may share a title."""
    return _title(config) if is_bundled else name


def full_name(model: Model) -> str:
    """Give its title with its name, as in "Tree LSTM (tree-lstm)"."""
    title = title_of(model)
    return title if title.lower() == model.name else f"{title} ({model.name})"


def is_told_tree(model: Model) -> bool:
    preset = PRESETS.get(model.config.preset)
    return preset is not None and (preset.is_told_tree or model.config.settings.attends_by_tree)


def grouped(models: Iterable[Model]) -> dict[str, list[Model]]:
    """Sort the models under the headings of `GROUPS`. An empty group is left out."""
    groups: dict[str, list[Model]] = {heading: [] for heading in GROUPS.values()}
    for model in models:
        groups[GROUPS[is_told_tree(model)]].append(model)
    return {heading: members for heading, members in groups.items() if members}
