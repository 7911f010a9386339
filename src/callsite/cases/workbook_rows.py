"""Excel workbooks."""

import contextlib
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from datetime import datetime, time
from decimal import ROUND_HALF_UP, Decimal, localcontext
from functools import partial
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from callsite.cases.columns import Columns
from callsite.cases.rows import Row
from callsite.cases.table_rows import HEADER_WITHIN, sheet_rows
from callsite.core.errors import CallsiteError
from callsite.core.text import shorten
from callsite.core.text_files import opened

_ERROR_CELL = re.compile(rb'(<(?:\w+:)?c\s[^<>]*?\bt=)"e"')
_NUMBER_CELL = re.compile(
    rb"<((?:\w+:)?c\s[^<>]*)>((?:<(?:\w+:)?f\b[^<]*(?:</(?:\w+:)?f>)?)?<(?:\w+:)?v>)([^<]+)"
)
_STYLE = re.compile(rb'\bs="(\d+)"')
_NUMBER_TYPE = re.compile(rb'\st="n"')
_BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"}
_PERCENT = re.compile(r"[#,]*0(?:\.(0+))?\\? ?%")
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)


def workbook_rows(path: Path, label: str, columns: Columns) -> Iterator[Row]:
    """The rows of the one visible sheet that holds cases."""
    sheets = _sheets(path, label)
    likeness = {name: max(map(columns.likeness, rows[:HEADER_WITHIN])) for name, rows in sheets.items()}
    likely = [name for name in sheets if likeness[name] == max(likeness.values())]
    if len(likely) > 1:
        names = shorten(", ".join(f'"{name}"' for name in likely))
        raise CallsiteError(f"{label}: the sheets {names} could each hold the cases. Hide all but one.")
    return sheet_rows(sheets[likely[0]], columns) if likely else iter(())


def _sheets(path: Path, label: str) -> dict[str, list[list[str]]]:
    try:
        with opened(path, label) as file, CalamineWorkbook.from_filelike(_as_shown(file)) as book:
            sheets = {
                sheet.name: book.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
                for sheet in book.sheets_metadata
                if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
            }
    except (CalamineError, ElementTree.ParseError, *_ZIP_ERRORS) as error:
        raise CallsiteError(
            f"{label}: it cannot be read as a workbook ({shorten(str(error), 80)}). "
            "Save it again as .xlsx, with no password."
        ) from None
    return {name: [list(map(_text, row)) for row in rows] for name, rows in sheets.items() if rows}


def _as_shown(file: IO[bytes]) -> io.BytesIO:
    """A copy in which some cells are text. calamine would read #REF! as empty, 50% as 0.5 and 007 as 7."""
    copy = io.BytesIO()
    with zipfile.ZipFile(file) as given, zipfile.ZipFile(copy, "w") as made:
        names = dict.fromkeys(given.namelist())
        formats = _number_formats(given.read("xl/styles.xml")) if "xl/styles.xml" in names else {}
        for name in names:
            if name.lower().endswith((".xml", ".rels")):
                xml = _ERROR_CELL.sub(rb'\1"str"', given.read(name))
                made.writestr(name, _NUMBER_CELL.sub(partial(_formatted, formats), xml) if formats else xml)
    copy.seek(0)
    return copy


def _number_formats(styles: bytes) -> dict[int, str]:
    """By style number, each format that shows a percentage or leading zeros."""
    root = ElementTree.fromstring(styles)
    own = {each.get("numFmtId"): each.get("formatCode", "") for each in root.iterfind("{*}numFmts/*")}
    codes = (
        (own | _BUILT_IN_FORMATS).get(each.get("numFmtId"), "") for each in root.iterfind("{*}cellXfs/*")
    )
    return {n: code for n, code in enumerate(codes) if _PERCENT.fullmatch(code) or re.fullmatch("00+", code)}


def _formatted(formats: dict[int, str], cell: re.Match[bytes]) -> bytes:
    tag, style = _NUMBER_TYPE.sub(b"", cell[1]), _STYLE.search(cell[1])
    if b' t="' not in tag and style and (code := formats.get(int(style[1]))):
        with contextlib.suppress(ValueError), localcontext(rounding=ROUND_HALF_UP):
            number = Decimal(f"{float(cell[3]):.15g}")
            percent = _PERCENT.fullmatch(code)
            shown = format(number, f".{len(percent[1] or '')}%" if percent else f"0{len(code)}.0f")
            return b'<%s t="str">%s%s' % (tag, cell[2], shown.encode())
    return cell[0]


def _text(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return f"{cell:.15g}" if abs(cell) < 1e15 else f"{cell:.0f}"  # Excel shows 15 digits.
    if isinstance(cell, datetime) and cell.time() == time():
        return str(cell.date())
    return str(cell).replace("\r\n", "\n")
