import runpy

from helpers.lake import ROOT


def test_the_page_of_tables_is_up_to_date():
    script = runpy.run_path(str(ROOT / "scripts" / "write_dictionary.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "run scripts/write_dictionary.py"
