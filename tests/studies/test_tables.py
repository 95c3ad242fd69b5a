import csv
import io

import pytest
from markdown_it import MarkdownIt

from rayjam.studies.statistics import Estimate
from rayjam.studies.tables import Table, cell_text, to_csv, to_latex, to_markdown


def read_back(content):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"))))


@pytest.mark.parametrize("name", ["=1+1", "+1", "-x", "@SUM(A1)", " =1", "\t=1"])
def test_a_name_is_no_formula_in_a_spreadsheet(name):
    assert [row[0][0] for row in read_back(to_csv([name], [[name]]))] == ["'", "'"]


def test_csv_keeps_numbers_and_ordinary_names_as_they_are():
    table = Table(
        "t", "", ["subject", "gap"], [['é, "b" k=-1', Estimate(-0.12345, -1.0, 0.5)], ["a;=1", None]]
    )
    assert read_back(to_csv(*table.flat())) == [
        ["subject", "gap", "gap low", "gap high"],
        ['é, "b" k=-1', "-0.12345", "-1.0", "0.5"],
        ["a;'=1", "", "", ""],
    ]


@pytest.mark.parametrize("name", ["a|b", "<b>x</b>", "*a* _b_ c_d", "[a](http://b)", "`a` \\ &amp; ~~b~~"])
def test_a_name_renders_as_itself_in_markdown(name):
    page = to_markdown(Table("t", name, ["subject"], [[name]], name))
    parts = [token.children for token in MarkdownIt("js-default").parse(page) if token.type == "inline"]
    assert [[(child.type, child.content) for child in part] for part in parts] == [
        [("text", text)] for text in (name, "subject", name, name)
    ]


def test_a_name_is_no_command_in_latex():
    page = to_latex(Table("t", "50%", ["a_b", "x"], [[r"[\input{x}] & $#", Estimate(0.5, 0.25, 0.75)]]))
    assert r"{[}\textbackslash{}input\{x\}] \& \$\# & 0.500 [0.250, 0.750] \\" in page
    assert r"a\_b & x \\" in page
    assert r"\caption{50\%" in page


def test_figures_get_digits_by_their_size_and_no_negative_zero():
    assert cell_text(Estimate(1234.5678, 1200.2, 1300.0)) == "1235 [1200, 1300]"
    assert cell_text(Estimate(-0.0001)) == "0.000"
