"""A student types something that can be read in two ways."""

from explorer.ui.focus import Stop, stops_in


def texts(window):
    return [field.text() for field in window.header.fields]


def test_one_click_chooses_a_reading(window):
    window.type("a ^ b", "a")
    assert not window.header.verdict_scene.truth
    assert Stop(window.button("If ^ is “and”: A entails B")) in stops_in(window.header)
    window.menu("De Morgan")
    assert "first choose" in window.notes and texts(window) == ["a ^ b", "a"]

    window.press("If ^ is xor: independent")
    assert texts(window) == ["a ⊕ b", "a"]
    assert window.header.verdict_scene.truth == "independent"
    assert window.header.choices.isEmpty()


def test_a_rewrite_of_one_side_leaves_the_truth_alone(window):
    window.type("A + B", "AB")
    window.menu("Swap operands")
    assert texts(window) == ["B ∨ A", "A ∧ B"]
    assert window.header.verdict_scene.truth == "B entails A"
