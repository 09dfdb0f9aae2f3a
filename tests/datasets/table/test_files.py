import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from covshift.datasets.table import Format, Options, files, load_table, workbooks


def load(source, **format):
    return load_table(source, Options("price", "city", format=Format(**format)))


def assert_holds(table, houses):
    assert list(table.features) == ["area", "sold", "delta", "style"]
    for name in table.features:
        pd.testing.assert_series_equal(
            table.features[name].astype(houses[name].dtype), houses[name]
        )
    assert list(table.y) == list(houses.price)
    assert [table.env_names[i] for i in table.envs] == list(houses.city)


def text(frame, **options):
    return frame.to_csv(index=False, lineterminator="\n", **options)


def with_line(frame, position, line):
    lines = text(frame).splitlines()
    return "\n".join([*lines[:position], line, *lines[position:]]) + "\n"


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def feather(frame):
    frame.to_feather(buffer := io.BytesIO())
    return buffer.getvalue()


SAVED_AS = {
    "cp1252": lambda f: text(f).encode("cp1252"),
    "bzip2": lambda f: bz2.compress(text(f).encode()),
    "xz": lambda f: lzma.compress(text(f).encode()),
    "zstd": lambda f: pa.compress(text(f).encode(), "zstd", asbytes=True),
    "zip": lambda f: zipped(table=text(f)),
    "feather": feather,
    "spaces and tabs": lambda f: (
        text(f, sep="|", quoting=2, na_rep="NA").replace('|"', '\t"').replace("|", "   ")
    ),
    "plain": text,
    "semicolons and decimal commas": lambda f: text(f, sep=";", decimal=","),
    "quoted decimal commas": lambda f: text(f, decimal=","),
    "tabs": lambda f: text(f, sep="\t"),
    "pipes": lambda f: text(f, sep="|"),
    "spaces": lambda f: text(f, sep=" ", na_rep="NA"),
    "space after the comma": lambda f: text(f, sep="|", quoting=1).replace("|", ", "),
    "byte-order mark": lambda f: text(f).encode("utf-8-sig"),
    "utf-16": lambda f: text(f, sep="\t").encode("utf-16"),
    "gzip": lambda f: gzip.compress(text(f).encode()),
    "crlf": lambda f: text(f).replace("\n", "\r\n"),
    "cr and a title": lambda f: ("Sales\n\n" + text(f)).replace("\n", "\r"),
    "padded title": lambda f: "House price data,,,,,\n,,,,,\n" + text(f),
    "title that names the target": lambda f: 'Target,price\n"Two\nlines"\n\n' + text(f),
    "sep line": lambda f: "sep=;\n" + text(f, sep=";"),
    "trailing separators": lambda f: text(f).replace("\n", ",,\n"),
    "trailing separators below the header": lambda f: (
        text(f).replace("\n", ",\n").replace(",\n", "\n", 1)
    ),
    "empty row": lambda f: with_line(f, 9, ",,,,,\n\n   "),
    "units row": lambda f: with_line(f, 1, "m2,name,date,%,kind,USD"),
    "repeated header": lambda f: with_line(f, 30, ",".join(f)),
    "comment": lambda f: with_line(f, 30, "# checked, twice"),
    "footer with a separator": lambda f: text(f) + "Source: land registry, 2021\n",
    "total and footer": lambda f: text(f) + ",Total,,,,123456789\nSource: land registry\n",
    "question marks": lambda f: text(f, na_rep="?"),
    "spreadsheet errors": lambda f: text(f, na_rep="#N/A"),
    "grouped money": lambda f: text(f.assign(price=f.price.map("${:,}".format))),
    "day first": lambda f: text(f, date_format="%d/%m/%Y"),
    "month first": lambda f: text(f, date_format="%m/%d/%y"),
    "row index": lambda f: f.to_csv(),
    "parquet": lambda f: f.to_parquet(),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved(way, houses, save):
    assert_holds(load(save(SAVED_AS[way](houses))), houses)


def test_a_frame_is_cleaned_like_a_file_and_left_unchanged(houses):
    messy = houses.astype({"sold": str, "price": object, "delta": "Float64"})
    messy = messy.assign(area=houses.area.map(lambda x: f" {x} ".replace(".", ",")))
    messy = messy.set_index("city").rename(columns={"price": " Price "})
    before = messy.copy()
    assert_holds(load(messy), houses)
    pd.testing.assert_frame_equal(messy, before)


def test_each_file_follows_its_own_conventions(houses, save):
    german = houses[30:].rename(columns=str.upper).iloc[:, ::-1]
    paths = [
        save(text(houses[:30]), "a.csv"),
        save(text(german, sep=";", decimal=",", date_format="%d.%m.%Y"), "b.csv"),
    ]
    assert_holds(load(paths), houses)


def test_the_worksheet_is_found_by_its_header(houses, tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["price"]}).to_excel(book, sheet_name="Notes")
        houses.to_excel(book, sheet_name="Data", index=False, startrow=3, startcol=2)
    assert_holds(load(path), houses)


def test_two_fitting_worksheets_need_a_choice(houses, tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        houses[:20].to_excel(book, sheet_name="Old", index=False)
        houses.to_excel(book, sheet_name="New", index=False)
    with pytest.raises(ValueError, match=r"'Old', 'New'.*--sheet"):
        load(path)
    assert_holds(load(path, sheet="new"), houses)


@pytest.mark.parametrize("stray", ["F9", "ZZ9000"])
def test_merged_cells_fill_their_rows_and_stored_numbers_stay_exact(stray, tmp_path):
    book = openpyxl.Workbook()
    for row in [["city", "x", "price"], ["a", 1.234, 10], [None, "2,5", 25], ["b", 3.456, 47]]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.active[stray] = "x"
    book.save(tmp_path / "book.xlsx")
    table = load(tmp_path / "book.xlsx")
    assert list(table.envs) == [0, 0, 1]
    assert list(table.features.x) == [1.234, 2.5, 3.456]


@pytest.mark.parametrize(
    ("city", "encoding"),
    [
        *((city, "cp1252") for city in ("São Paulo", "Montréal £", "København", "12 °C", "µg/m³")),
        *(
            ("Москва", "cp1251"),
            ("東京とうきょう", "cp932"),
            ("Zürich", "utf-16-be"),
            ("✅ ℃", "utf-8"),
        ),
    ],
)
def test_the_encoding_is_found(city, encoding, houses, save):
    houses = houses.replace("Zürich", city if encoding == "cp1252" else " ".join([city] * 6))
    table = load(save(text(houses).encode(encoding)))
    assert_holds(table, houses)
    assert ("--encoding" in table.describe()) == encoding.startswith("cp")


@pytest.mark.parametrize(
    ("style", "encoding"),
    [
        *((style, "cp1251") for style in ("Москва", "Пермь", "Київ")),
        *((style, "cp932") for style in ("東京", "大阪府", "サッポロ")),
        *((style, "gbk") for style in ("北京市", "上海")),
        *((style, "cp1252") for style in ("ação", "créée", "12\xa0€", "“x” ± ½", "Þýðing", "••••")),
    ],
)
def test_one_cell_is_enough_to_tell_the_code_page(style, encoding, houses, save):
    houses = houses.replace("Zürich", "Bern")
    houses.loc[40, "style"] = style
    table = load(save(text(houses).encode(encoding)))
    assert table.features["style"][40] == style.replace("\xa0", " ")


def test_a_named_encoding_is_obeyed(houses, save):
    houses = houses.replace("Zürich", "Łódź")
    path = save(text(houses).encode("cp1250"))
    assert_holds(load(path, encoding="cp1250"), houses)
    with pytest.raises(ValueError, match="--encoding"):
        load(path, encoding="utf-8")


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}, {"sep": " ", "na_rep": "?"}])
def test_a_file_without_a_header_is_read_by_position_or_by_given_names(options, houses, save):
    path = save(text(houses, header=False, **options))
    with pytest.raises(ValueError, match="--no-header"):
        load(path)
    assert_holds(load(path, names=",".join(houses)), houses)
    with pytest.raises(ValueError, match="2 columns of --names"):
        load(path, names="city,price")
    table = load_table(path, Options("column 6", "column 2", format=Format(no_header=True)))
    assert list(table.y) == list(houses.price)
    new = save(text(houses.drop(columns="price"), header=False, **options), "new.csv")
    assert table.schema.read(new, Format(no_header=True)).features.equals(table.features)


def test_other_libraries_tables_are_read_and_arrays_are_refused_by_name(houses, tmp_path):
    assert_holds(load(pl.from_pandas(houses)), houses)
    assert_holds(load(pa.table(houses)), houses)
    houses.to_parquet(tmp_path / "parts", partition_cols=["city"])
    assert_holds(
        load(tmp_path / "parts"), houses.sort_values("city", kind="stable", ignore_index=True)
    )
    with pytest.raises(ValueError, match="numpy ndarray"):
        load(houses.to_numpy())


@pytest.mark.parametrize("label", ["{} Total", "Total {}", "Subtotal", "Total", "Average"])
@pytest.mark.parametrize("column", ["city", "style"])
def test_subtotals_are_left_out_and_reported(label, column, houses, save):
    houses, parts = houses.sort_values(column, ignore_index=True), []
    for name, rows in houses.groupby(column):
        summary = rows[["area", "price"]].agg("mean" if label == "Average" else "sum").round(2)
        parts += [rows, pd.DataFrame([{column: label.format(name), **summary}])]
    table = load(save(text(pd.concat(parts))))
    assert_holds(table, houses)
    assert "3 lines skipped as a total" in table.describe()


@pytest.mark.parametrize("label", ["Average", "Total", "Total loss", "Mean Street", "flat Total"])
def test_a_label_that_sounds_like_a_total_is_data(label, houses, save):
    for rows in ([59], [4, 20, 59]):
        houses.loc[rows, "style"] = label
        assert_holds(load(save(text(houses))), houses)


def test_a_stray_cell_far_from_the_table_is_not_read_as_a_grid(houses, tmp_path, monkeypatch):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        houses.to_excel(book, index=False)
        book.sheets["Sheet1"]["Z1048576"] = "x"
    monkeypatch.delattr(workbooks, "_rows")
    assert_holds(load(tmp_path / "book.xlsx"), houses)


@pytest.mark.parametrize("separator", ",;\t")
def test_a_short_row_is_kept_in_its_place_and_reported(separator, save):
    table = load(save("city,price,x,z\na,10,1,5\nb,25,2\na,47,4,7\n".replace(",", separator)))
    np.testing.assert_array_equal(table.features.z, [5, np.nan, 7])
    assert "fewer cells than the header (the first is line 3)" in table.describe()


def test_a_slip_below_the_sampled_rows_loses_one_cell_only(save):
    rows = [f"{'ab'[i % 2]},{i % 97}.5,{i % 89}" for i in range(20_000)]
    table = load(save("\n".join(["city,x,price", *rows, "a,oops,3", "b,$7.25,4"])))
    np.testing.assert_array_equal(table.features.x[-3:], [19_999 % 97 + 0.5, np.nan, 7.25])
    assert "'oops'" in table.describe()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("city,x,price\n", "no rows"),
        ("city,x,price\n,,\n", "no rows"),
        ("city,x,price\na,1,2\nb,1,000,3\n", "line 3: 4 cells under a header of 3"),
        ('city,price,x\na,1,"5\nb,2,6\na,3,7\nb,4,8\n', "quote before '5' is not closed"),
        ("city,price,price\na,1,2\nb,3,4\n", "two columns named 'price'"),
        ("city;x;prise\na;1;2\n", "did you mean 'prise'"),
        ("a,1,2\nb,3,4\n", "no row names 'price'"),
        ('{"city": "a", "price": 1}\n', "JSON Lines"),
        (b"\x93NUMPY\x01", "NumPy array"),
        (zipped(a="1", b="2"), "holds 'a', 'b'"),
        (b"PK\x03\x04 cut short", "damaged"),
        (b"PAR1 cut short", "damaged"),
        (gzip.compress(b"city,x,price\n" * 99, mtime=0)[:-12], "damaged"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(content, message, save):
    with pytest.raises(ValueError, match=message):
        load(save(content))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_size_limit_counts_unpacked_bytes(pack, save, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 500)
    with pytest.raises(ValueError, match="more than 500 bytes"):
        load(save(pack(b"city,x,price\n" * 99)))


def test_damage_at_random_gives_a_table_or_one_line(houses, save):
    rng, clean, read = np.random.default_rng(1000), text(houses[:12]), 0
    for _ in range(60):
        damaged = list(clean)
        for position in rng.integers(0, len(clean), 4):
            damaged[position] = rng.choice(["", *',;"\n\r\t\0 .-/#e'])
        try:
            read += len(load(save("".join(damaged))).y) > 0
        except ValueError as error:
            assert type(error) is ValueError and "\n" not in str(error)
    assert read > 10
