"""One study, saved in many ways, reads the same."""

import bz2
import gzip
import io
import lzma
import subprocess
import sys
import zipfile

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cvxclust.base.errors import InputError, TooLargeError
from cvxclust.readers import read_study
from cvxclust.readers.limits import LIMITS

CLEAN = "person,anchor,left,right,choice\n007,a,b,c,c\nNA,b,c,a,c\nnull,c,a,b,a\nZoë B,a,c,b,b\n"
EXPECTED = ["007 a:c>b", "NA b:c>a", "null c:a>b", "Zoë B a:b>c"]
HEADER, BODY = CLEAN.split("\n", 1)
FRAME = pd.read_csv(io.StringIO(CLEAN), dtype=str, keep_default_na=False)


def zipped(*contents):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for number, content in enumerate(contents):
            archive.writestr(f"{number}.csv", content)
    return buffer.getvalue()


SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "excel hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "spaces": CLEAN.replace(",", " , "),
    "indented quotes": CLEAN.replace(",a", ', "a"').replace('"a"nchor', "anchor"),
    "capitals": HEADER.upper() + "\n" + BODY,
    "title": "Wave 1, March\n\n" + CLEAN,
    "padded title": "Wave 1,,,,\n,,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,,,\n"),
    "header again": CLEAN + "\ufeff" + HEADER,
    "macOS accent and no-break space": CLEAN.replace("ë ", "e\u0308\u00a0"),
    "extra column": CLEAN.replace("\n", ',"two\nlines"\n'),
    "json lines": FRAME.to_json(orient="records", lines=True),
    "json list": FRAME.to_json(orient="records", indent=2),
    "parquet": FRAME.to_parquet(),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped(CLEAN),
    "gzipped parquet": gzip.compress(FRAME.to_parquet()),
}


@pytest.mark.parametrize("how", SAVED)
def test_same_result_however_saved(how, write, said):
    assert said(read_study(write(SAVED[how]))) == EXPECTED


def test_workbook_with_notes_and_a_title(tmp_path, said):
    path = tmp_path / "study.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"note": ["pilot"], "by": ["lab"]}).to_excel(book, sheet_name="Notes")
        FRAME.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    assert said(read_study(path)) == EXPECTED
    with pd.ExcelWriter(path) as book:
        FRAME.to_excel(book, sheet_name="Wave 1")
        FRAME.to_excel(book, sheet_name="Wave 2")
    with pytest.raises(InputError, match="'Wave 1', 'Wave 2'"):
        read_study(path)


def test_workbook_numbers_are_ids_and_rows_are_the_sheets(tmp_path, said):
    path = tmp_path / "study.xlsx"
    frame = pd.DataFrame({"user": [1, 2], "winner": [10, 5], "loser": [20, 5]})
    frame[:1].to_excel(path, index=False)
    assert said(read_study(path)) == ["1 10>20"]
    frame.to_excel(path, index=False, startrow=3)
    with pytest.raises(InputError, match="row 6: '5' is compared with itself"):
        read_study(path)


def test_long_integer_ids_survive_a_gap(write, said):
    big = 2**60 + 1
    columns = {"user": [1, 1], "left": [big, 3], "right": [3, 4], "winner": [big, None]}
    frame = pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype)
    assert said(read_study(write(frame.to_parquet()))) == [f"1 {big}>3"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no usable responses"),
        (CLEAN.encode("latin-1"), "line 5: the byte 0xeb is not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN + "Lee, Ann,a,b,c,c\n", "row 6: 6 cells, but the header in row 1 has 5"),
        (CLEAN.replace("007,a,b,c,c", '007,a,b,c,"c'), "row 2: a quoted cell is not closed"),
        ("Title\n\n" + CLEAN + "\nx,a,b,c,d\n", "row 9: the choice 'd' is neither 'b' nor 'c'"),
        (SAVED["json lines"] + "{oops}\n", "line 5: not valid JSON"),
        ("[[0, 1, 2]]", "is not a record"),
        (SAVED["gzip"][:-12], "damaged"),
        (SAVED["zstd"][:-12], "damaged"),
        (SAVED["parquet"][:-12], "damaged"),
        (SAVED["zip"][:-12], "damaged"),
        (zipped(CLEAN, CLEAN), "holds 2 files"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_bad_files_are_named(content, message, write):
    with pytest.raises(InputError, match=rf"study\.csv.*{message}"):
        read_study(write(content))


def test_bad_sources_are_named(tmp_path, write):
    path = write(CLEAN)
    for source, message in [
        (tmp_path / "absent.csv", "Cannot open"),
        (tmp_path, "is a folder"),
        ([], "No files"),
        ([path, str(path)], "named twice"),
        (3, "Cannot read a study"),
    ]:
        with pytest.raises(InputError, match=message):
            read_study(source)


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress, zipped])
def test_size_limit_counts_decompressed_bytes(pack, write, monkeypatch):
    monkeypatch.setitem(LIMITS, "bytes", 1000)
    with pytest.raises(TooLargeError, match="limit is 1,000"):
        read_study(write(pack((CLEAN + BODY * 100).encode())))


@pytest.mark.parametrize("how", ["tabs", "json lines", "parquet"])
@pytest.mark.parametrize(("unit", "limit"), [("cells", 15), ("responses", 3)])
def test_other_limits(how, unit, limit, write, monkeypatch):
    monkeypatch.setitem(LIMITS, unit, limit)
    with pytest.raises(TooLargeError, match=unit):
        read_study(write(SAVED[how]))


HEADS = [
    HEADER,
    "user,winner,loser",
    "user,item,rating",
    "person,question,answer",
    "voter-id,comment-id,vote,timestamp",
    "student,school1,school2,win1,win2,tied",
    "stimulus,choices,response",
    "id,q1,q2",
    "",
]
CELLS = ["", "0", "1", "-1", "2", "1.0", "a", "b", "NA", "y", '"', " ", "{x}", '"[1,2]"', ";"]


@settings(
    derandomize=True,
    deadline=None,
    max_examples=300,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    head=st.sampled_from(HEADS),
    rows=st.lists(st.lists(st.sampled_from(CELLS), min_size=6, max_size=6), max_size=4),
)
def test_any_table_is_read_or_refused_by_name(head, rows, write):
    width = head.count(",") + 1 if head else 3
    path = write("\n".join([head, *(",".join(row[:width]) for row in rows)]))
    try:
        assert len(read_study(path).data) > 0
    except InputError as error:
        assert "study.csv" in str(error)


def test_import_is_light():
    heavy = "{'cvxpy', 'sklearn', 'matplotlib', 'python_calamine'}"
    script = f"import sys, cvxclust.readers; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
