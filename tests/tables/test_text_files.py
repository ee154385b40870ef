"""Text files as people really save them."""

import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import prefect_stratify as ps
from helpers import parts_of, published, stored
from prefect_stratify.tables.formats.text import reading as text_format

FRAME = pd.DataFrame(
    {
        "id": range(120),
        "kind": ["café", "crème", "naïve"] * 40,
        "price": np.arange(120) * 7919 % 1201 * 12.25,
        "day": pd.date_range("2023-12-01", periods=120)[np.arange(120) * 7 % 120],
    }
)


def saved(frame=FRAME, **options):
    return frame.to_csv(index=False, **{"lineterminator": "\n", **options})


def spelled(column, spell, **options):
    return saved(FRAME.assign(**{column: FRAME[column].map(spell)}), **options)


VARIANTS = {
    "BOM": saved().encode("utf-8-sig"),
    "UTF-16": saved(sep="\t").encode("utf-16"),
    "UTF-16, big end": ("\ufeff" + saved()).encode("utf-16-be"),
    "cp1252": saved().encode("cp1252"),
    "semicolons and decimal commas": saved(sep=";", decimal=","),
    "quoted decimal commas": saved(decimal=","),
    "CRLF": saved(lineterminator="\r\n"),
    "CR": saved(lineterminator="\r"),
    "no last line end": saved().rstrip(),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "title": "Price list, 2024\nprice\n\n" + saved(),
    "padded title": "Price list;;;\n;;;\n" + saved(sep=";"),
    "separator hint": "sep=;\n" + saved(sep=";"),
    "empty rows": "\n" + saved().replace("\n7,", "\n\n,,,\n  \n7,") + ",,,\n\n",
    "header case": saved(
        FRAME.rename(columns=lambda name: name if name == "id" else f" {name.upper()} ")
    ),
    "spaces round values": spelled("kind", " {} ".format).replace(" café ", "café", 9),
    "line breaks in quotes": saved(FRAME.assign(note='a\n\n"b",\n')),
    "thousands": spelled("price", "{:,.2f}".format),
    "German thousands": spelled(
        "price", lambda p: f"{p:_.2f} €".replace(".", ",").replace("_", "."), sep=";"
    ),
    "dollars": spelled("price", "${:,.2f}".format),
    "exponents": spelled("price", "{:.8E}".format),
    "day first": saved(date_format="%d/%m/%Y"),
    "month first": saved(date_format="%m/%d/%Y %I:%M %p"),
    "short year": spelled("day", lambda day: f"{day.month}/{day.day}/{day:%y}"),
    "dotted": saved(date_format="%d.%m.%Y"),
    "month names": saved(date_format="%b %d, %Y"),
    "Excel dates": saved(date_format="%d-%b-%y"),
    "zoned": saved(date_format="%Y-%m-%dT%H:%M:%SZ"),
}


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize("by", ["kind", "price", "day"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_gives_the_clean_split(tmp_path, out, variant, by):
    manifest = ps.split_file(write(tmp_path / "t.csv", VARIANTS[variant]), out, by=by)
    clean = ps.split(FRAME, by=by)
    assert published(out) == parts_of(clean)
    assert [(s.name, s.counts) for s in manifest.report.strata] == [
        (s.name, s.counts) for s in clean.report.strata
    ]


@pytest.mark.parametrize(
    ("variant", "encoding", "delimiter"),
    [
        ("BOM", "utf-8", ","),
        ("UTF-16", "utf-16-le", "\t"),
        ("cp1252", "cp1252", ","),
        ("CRLF", "utf-8", ","),
    ],
)
def test_parts_are_saved_as_the_source_was(tmp_path, out, variant, encoding, delimiter):
    source = write(tmp_path / "t.csv", VARIANTS[variant])
    manifest = ps.split_file(source, out, by="kind")
    assert manifest.sources[0].reading == {
        "encoding": encoding,
        "delimiter": delimiter,
        "header": 1,
    }
    original, train, test = (
        Path(path).read_bytes().decode(encoding).splitlines(True)
        for path in (source, *(part.path for part in manifest.parts.values()))
    )
    assert train[0] == test[0] == original[0] and sorted(train[1:] + test[1:]) == sorted(
        original[1:]
    )


def test_decimal_commas_stratify_and_stay_as_typed(tmp_path, out):
    rows = [f"{at};{at},5" for at in range(200)]
    manifest = ps.split_file(
        write(tmp_path / "t.csv", "\n".join(["nr;preis", *rows])), out, by="preis"
    )
    train, test = (Path(part.path).read_text().splitlines()[1:] for part in manifest.parts.values())
    assert list(np.bincount([int(row.split(";")[0]) // 20 for row in test])) == [4] * 10
    assert sorted(train + test) == sorted(rows)


def strata(values, **options):
    report = ps.split(pd.DataFrame({"y": values}), by="y", **options).report
    return {each.name: each.rows for each in report.strata}, report


def test_spellings_of_missing_count_among_numbers_only():
    gaps = ["NA", "n/a", "", "null", "-", "#N/A", "NaN", "?", " ", "None"]
    assert strata([str(at / 2) for at in range(90)] + gaps)[0]["(missing)"] == 10
    assert strata(["NA", "ZA"] * 10)[0] == {"NA": 10, "ZA": 10}


def test_postcodes_are_not_numbers():
    assert strata([f"{at:05}" for at in range(0, 3000, 100)] * 5)[1].targets[0].kind == "classes"


def test_labels_that_differ_in_case_stay_apart_with_a_warning():
    counts, report = strata(["yes", "Yes", " yes", "no"] * 5)
    assert counts == {"Yes": 5, "no": 5, "yes": 10}
    assert "only in letter case" in report.warnings[0] and "'Yes', 'yes'" in report.warnings[0]


@pytest.mark.parametrize(
    ("values", "option"),
    [
        ([f"{at},{at:03}" for at in range(1, 60)], {"decimal": ","}),
        (["950", *(f"{at}.{at:03}" for at in range(1, 60))], {"decimal": ","}),
        (
            [f"{day:02}/{month:02}/2024" for day in range(1, 7) for month in range(1, 11)],
            {"dates": "day-first"},
        ),
    ],
)
def test_ambiguity_names_the_option_that_settles_it(values, option):
    with pytest.raises(ps.StratifyError, match=rf"ambiguous.*Set `{next(iter(option))}`"):
        strata(values)
    assert strata(values, **option)[1].targets[0].kind == "bins"


ROWS = "".join(f"{at},{'ab'[at % 2]},x\n" for at in range(30))


@pytest.mark.parametrize("block", [64, 1 << 20])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f'id,y,z\n1,a,"two\nlines"\n\n{ROWS}31,a\n', "line 35, has 2 cells where the table has 3"),
        (f"id,y,z\n{ROWS}31,a,x,x\n", "line 32, has 4 cells"),
        (f"Title\nid,y,id\n{ROWS}", "line 2, repeats the column name 'id'"),
        (f"id,y,z\n{ROWS}\nid,y,z\n{ROWS}", "line 33, repeats the header"),
        (f"id,y,z\n{ROWS}\nSecond table\nid,y,z\n{ROWS}", "line 33, has 1 cell"),
        (f'id,y,z\n{ROWS}31,a,"open\n{ROWS}', "line 32, opens a quote"),
        (f"id,y,z\n{ROWS}Total,,\n", "line 32, is a row of totals"),
        (f"{ROWS}id,y,z\n{ROWS}", "line 31, below rows that look like data"),
    ],
)
def test_a_broken_file_gives_its_name_and_line(tmp_path, out, monkeypatch, block, content, message):
    monkeypatch.setattr(text_format, "BATCH_BYTES", block)
    with pytest.raises(ps.StratifyError, match=rf"broken\.csv.*{message}"):
        ps.split_file(write(tmp_path / "broken.csv", content), out, by="y")
    assert not out.exists()


@pytest.mark.parametrize("cell", ["€5", "≥65", "Ã©", "😀", "a\x01b", "\ufeff"])
def test_valid_utf_8_is_read_as_that(tmp_path, out, cell):
    source = write(tmp_path / "t.csv", f"id,y,z\n{ROWS}30,a,{cell}\n")
    manifest = ps.split_file(source, out, by="y", format="parquet")
    assert set(stored(manifest)["z"].to_pylist()) == {"x", cell}


def tsv(texts):
    lines = (f"{at}\t{texts.get(at, 'plain')}\t{'ab'[at % 2]}\n" for at in range(100))
    return "id\ttext\ty\n" + "".join(lines)


@pytest.mark.parametrize(
    "texts",
    [
        {20: '"so', 50: '"and so'},
        {20: '"so', 50: 'it ends"'},
        {20: '"so'},
        {20: '"Al" is', 21: '""x'},
    ],
)
def test_stray_quotes_name_the_line_and_the_option(tmp_path, out, texts):
    source = write(tmp_path / "t.tsv", tsv(texts))
    with pytest.raises(ps.StratifyError, match=r"line 22, .*`quoting`"):
        ps.split_file(source, out, by="y", key="id")
    ps.split_file(source, out, by="y", key="id", quoting="none")
    rows = pd.concat(ps.read_split(out, part) for part in ("train", "test"))
    assert dict(zip(rows.id, rows.text, strict=True)) == dict.fromkeys(range(100), "plain") | texts


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_backslashes_before_quotes(tmp_path, out, format):
    source = write(tmp_path / "t.csv", f'id,y,z\n{ROWS}30,a,"he said \\"fine\\", and left"\n')
    with pytest.raises(ps.StratifyError, match=r"line 32, .*`quoting`"):
        ps.split_file(source, out, by="y", format=format)
    ps.split_file(source, out, by="y", format=format, quoting="backslash")
    assert set(published(out, column="z")) == {"x", 'he said "fine", and left'}


def test_a_bare_carriage_return_never_shifts_rows(tmp_path, out):
    text = f"id,y,z\n{ROWS}".replace("\n5,", "\r5,").replace("\n20,", "\n\n20,")
    with pytest.raises(ps.StratifyError, match="line 6, has a stray line end"):
        ps.split_file(write(tmp_path / "t.csv", text), out, by="y", key="id")


def test_rows_that_end_in_a_comma(tmp_path, out):
    rows = ROWS.replace("\n", ",\n")
    manifest = ps.split_file(write(tmp_path / "t.csv", f"id,y,z\n{rows}"), out, by="y")
    lines = [line for p in manifest.parts.values() for line in Path(p.path).read_text().split()[1:]]
    assert sorted(lines) == sorted(rows.split())
    assert list(ps.read_split(out, "test")) == ["id", "y", "z"]
    with pytest.raises(ps.StratifyError, match="line 32, has 4 cells"):
        ps.split_file(write(tmp_path / "t.csv", f"id,y,z\n{rows}30,a,x,more\n"), out, by="y")


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (b'9,a,"open\n', "line 32, opens a quote"),
        (b"9,a\n", "line 32, has 2 cells"),
        (b"Total,,\n", "line 32, is a row of totals"),
    ],
)
def test_among_small_files_a_fault_names_its_own(tmp_path, out, last, message):
    for at in range(5):
        write(tmp_path / f"{at}.csv", f"id,y,z\n{ROWS}".encode() + last * (at in (2, 3)))
    with pytest.raises(ps.StratifyError, match=rf"2\.csv, {message}"):
        ps.split_file(tmp_path / "*.csv", out, by="y")


def test_small_files_may_differ_in_encoding(tmp_path, out):
    for at, encoding in enumerate(["utf-8", "utf-8", "cp1252", "utf-8"]):
        write(tmp_path / f"{at}.csv", f"id,y,z\n{ROWS}30,a,café".encode(encoding))
    assert ps.split_file(tmp_path / "*.csv", out, by="y").rows == 124
    assert set(published(out, column="z")) == {"x", "café"}


def test_a_wrong_encoding_names_the_line(tmp_path, out):
    path = write(tmp_path / "t.csv", f"id,y,z\n{ROWS}31,a,é\n".encode("cp1252"))
    with pytest.raises(ps.StratifyError, match=r"line 32, is not utf-8 text. Set `encoding`"):
        ps.split_file(path, out, by="y", encoding="utf8")


def test_a_name_that_matches_two_columns_must_be_exact():
    frame = pd.DataFrame({"Label": list("ab") * 5, "label ": 1})
    assert ps.split(frame, by="Label").report.strata_total == 2
    with pytest.raises(ps.StratifyError, match="could be any of 'Label', 'label '"):
        ps.split(frame, by="label")


CELL = st.text('ab,"\n ;', max_size=6)
STRAY = st.from_regex(r'\A[ab]["ab ]{0,4}\Z')


@settings(max_examples=60)
@given(
    st.lists(st.tuples(CELL, STRAY), min_size=5, max_size=30),
    st.sampled_from(["\n", "\r\n"]),
    st.integers(8, 200),
)
def test_rows_are_cut_where_a_csv_parser_cuts_them(tmp_path_factory, rows, line_end, block):
    def parsed(path):
        return list(csv.reader(io.StringIO(Path(path).read_bytes().decode(), newline="")))[1:]

    lines = [
        '"{}",{},k,{}'.format(cell.replace('"', '""'), at, stray)
        for at, (cell, stray) in enumerate(rows)
    ]
    folder = tmp_path_factory.mktemp("cut")
    source = write(folder / "t.csv", line_end.join(["a,id,y,b", *lines]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_format, "BATCH_BYTES", block)
        manifest = ps.split_file(source, folder / "out", by="y")
    assert sorted(row for part in manifest.parts.values() for row in parsed(part.path)) == sorted(
        parsed(source)
    )


@pytest.mark.parametrize("filler", ["0123456789abcdef", "1,2 3;4 5.6 789 0", "the quick brown f"])
def test_any_plain_start_is_read_as_utf_8(tmp_path, out, filler):
    rows = [f'{at},{at % 2},"{filler * 100}"' for at in range(700)]
    (tmp_path / "t.csv").write_text("\n".join(["id,y,text", *rows, "700,0,café"]), "utf-8")
    manifest = ps.split_file(tmp_path / "t.csv", out, by="y", key="id", format="parquet")
    parts = [pd.read_parquet(part.path) for part in manifest.parts.values()]
    assert pd.concat(parts).set_index("id").text[700] == "café"
