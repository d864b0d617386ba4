"""A person's words are drawn and exported as they were typed."""

from engine.data.writing import csv_text
from engine.tasks import get_task
from engine.tasks.exact.grammar import Grammar


def test_only_a_treebank_has_its_escapes_undone():
    assert Grammar(["t", "f"], [["\\/"], ["/\\"]], {}).symbol("\\/") == "\\/"
    words = ["f''", "\\/", "-LRB-"]
    assert list(map(get_task("sequences").notation.symbol, words)) == ["f''", "\\/", "("]
    assert list(map(get_task("trees").notation.symbol, words)) == ['f"', "/", "("]


def test_a_semicolon_is_guarded_only_where_a_spreadsheet_could_start_a_formula():
    assert csv_text([["fun; -- but slow", "x=1; -2"]]) == "fun; -- but slow,x=1; -2\r\n"
    assert csv_text([["a;=1", 'a;"@b']]) == 'a;\'=1,"a;\'""@b"\r\n'
    assert csv_text([["a;=1", "=1"]], "\t") == "a;=1\t'=1\r\n"
