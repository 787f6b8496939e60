import pytest

from helpers.export import exported, leave_out_slow_views, sheet
from helpers.results import monitor
from runlake.warehouse import catalog
from runlake.warehouse.export import formats as export_formats

quick = pytest.fixture(scope="module", autouse=True)(leave_out_slow_views)

GUARDED = [
    *("=1+1", "+1", "-a", "@SUM(A1)", "\t=1", "\r=1", "  =1", "\uff1d1", "=a\nb", "-2+3", "'quoted"),
    *("1234e56789012345", "123456789e12", "1234567890123456", "123456789012", "007", "1.10", "1e5", "1,000", "50%"),
    *("2024-01-02", "1-2", "3/4", "12:30", "MAR1", "1-sep", "(5)", "$5", "#N/A"),
]
KEPT = [
    "CartPole-v1",
    "b36cf512f33f36d7",
    "0.99",
    "-1",
    "1024",
    "3e-05",
    "a=b",
    'say "hi", twice',
    "a\r\nb",
    "奖励",
    "mario1",
]


@pytest.fixture
def write(tmp_path):
    def write(query):
        with catalog.open_memory() as connection:
            written = export_formats.write(connection, query, tmp_path / "out", "csv")
        return tmp_path / "out", written.warnings

    return write


def test_text_that_excel_would_run_or_change_stays_text(write):
    path, _ = write(f"select unnest([{', '.join(map(catalog.literal, GUARDED + KEPT))}]) as text")
    assert sheet(path) == [["text"], *([f"'{text}"] for text in GUARDED), *([text] for text in KEPT)]


def test_headers_are_guarded_and_numbers_and_times_are_not(write):
    path, _ = write("""
        select -1.5::double as "=cmd()", -3 as "a,""b", 'nan'::double as n, 1234567890123456789 as seed,
               timestamptz '2024-01-02 14:00:01.5+02' as t, null::bigint as i
    """)
    assert path.read_bytes() == (
        b'\xef\xbb\xbf\'=cmd(),"a,""b",n,seed,t,i\r\n-1.5,-3,,\'1234567890123456789,2024-01-02 12:00:01,\r\n'
    )


def test_an_empty_table_is_its_header(write):
    assert sheet(write("select 1 as a, 2 as b where false")[0]) == [["a", "b"]]


@pytest.mark.parametrize(("rows", "warned"), [(1_048_575, False), (1_048_576, True)])
def test_a_table_past_a_sheets_end_is_whole_and_warned_of(write, rows, warned):
    path, warnings = write(f"select true as a from range({rows})")
    assert path.read_bytes().count(b"\r\n") == rows + 1
    assert ["a sheet ends at 1,048,576" in warning for warning in warnings] == [True] * warned


def test_text_past_a_cells_end_is_warned_of(write):
    _, [warning] = write("select repeat('é', 32767) as fits, repeat('x', 32768) as long")
    assert warning.startswith("long has a text of 32,768 characters")


def test_csv_lies_beside_parquet_and_repeats_its_warnings(lab, monkeypatch):
    monkeypatch.setattr(export_formats, "SHEET_ROWS", 3)
    monitor(lab.results / "=1+1", [1, 2, 3])
    lab.ingest()
    parquet, csv = exported(lab), exported(lab, "csv")
    assert {name.replace(".csv", ".parquet"): rows for name, rows in csv.rows.items()} == parquet.rows
    assert {name: len(sheet(lab.folder / "bi" / name)) - 1 for name in csv.rows} == csv.rows
    assert sheet(lab.folder / "bi" / "runs.csv")[1][1] == "'=1+1"
    assert not exported(lab).changed
    done = lab.invoke("export", "bi", "--format", "csv")
    assert (done.returncode, done.stdout.split(":")[0]) == (0, "Up to date")
    assert "Warning: episodes.csv: It has 3 rows" in done.stderr
