from behave.parser import parse_steps

from simmatrix_bdd.scenario.gherkin import Step, step_lines


def test_behave_reads_back_what_was_written():
    steps = [
        Step("Given", "a table:", table=[["name", "value"], ["either|or", ""]]),
        Step("Given", "a text:", doc_string="two\n  lines"),
        Step("When", "nothing"),
    ]
    table, text, plain = parse_steps("\n".join(step_lines(steps)))
    assert [step.keyword for step in (table, text, plain)] == ["Given", "And", "When"]
    assert [table.table.headings, table.table.rows[0].cells] == steps[0].table
    assert text.text == steps[1].doc_string
