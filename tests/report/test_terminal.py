from callsite.report.document import Table
from callsite.report.formats.terminal import render


def test_a_table_that_goes_on_below_itself_still_says_which_row_is_which():
    rows = [["intent", "big", "1" * 20, "fast"], ["intent", "small", "2" * 20, "faster"]]
    text = render([Table("Results", ["Site", "Model", "Passed", "Latency"], rows, words=(0, 1))], 40)
    assert [line.split() for line in text.splitlines()[-2:]] == [
        ["intent", "big", "fast"],
        ["intent", "small", "faster"],
    ]
