"""A file's text, in whichever encoding an editor or a spreadsheet saved it."""

import codecs
import contextlib
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from callsite.core.errors import CallsiteError

MAX_BYTES = 2**31
BLOCK_BYTES = 2**22

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_NOT_TEXT = {
    b"PK\x03\x04": 'a workbook (.xlsx, .ods or .numbers) or a zip file. Save the sheet as "CSV UTF-8"',
    b"\xd0\xcf\x11\xe0": 'an Excel workbook. Save the sheet as "CSV UTF-8"',
    b"\x1f\x8b": "compressed. Unpack it first",
    b"PAR1\x15": "a Parquet file. Save it as JSONL",
    b"{\\rtf": "rich text. Save it as plain text",
    b"version https://git-lfs": 'a Git LFS pointer. Fetch its content with "git lfs pull"',
}
_NON_ASCII = re.compile(rb"[\x80-\xff]+")
# Any bytes decode as Windows-1252, so another legacy encoding shows only as spelling that no language has:
# whole words of accented letters, or capitals and signs inside a word.
_NOT_WESTERN = re.compile(r"[À-ÿ]{4}|[a-z][ŠŽŸŒ]|[a-zA-Z][\u201aƒ„†‡\u02c6‰¤¥£¢¹³][a-z]")
_FENCE = re.compile(r"(\n*)```\w*(?=\n)")
_RESAVE = "Save the file as UTF-8."


def read_text(path: Path, label: str, *, keep_fence: bool = False) -> str:
    """The file's text, with no byte-order mark and with \\n for every line end."""
    data = _read_bytes(path, label)
    for start, what in _NOT_TEXT.items():
        if data.startswith(start):
            raise CallsiteError(f"{label}: this is {what}.")
    text = _one_line_end(_decode(data, label).rstrip("\x00\x1a").lstrip("\ufeff"))
    if (index := text.find("\x00")) >= 0:
        raise _error(label, text[:index], f"it holds a NUL byte, so it is not plain text. {_RESAVE}")
    return text if keep_fence else _unfenced(text)


def read_blocks(path: Path, label: str) -> Iterator[str]:
    """`read_text` in blocks of whole lines, so that a large file of plain UTF-8 is never all in memory."""
    if not _is_large_and_plain(path, label):
        yield read_text(path, label)
        return
    for number, block in enumerate(_raw_blocks(path, label)):
        yield _one_line_end(block.decode("utf-8" if number else "utf-8-sig"))


def _raw_blocks(path: Path, label: str) -> Iterator[bytes]:
    with _opened(path, label) as file:
        while block := file.read(BLOCK_BYTES):
            yield block + file.readline()


def _is_large_and_plain(path: Path, label: str) -> bool:
    if not path.is_file() or path.stat().st_size <= BLOCK_BYTES:
        return False
    for number, block in enumerate(_raw_blocks(path, label)):
        if number == 0 and block.removeprefix(codecs.BOM_UTF8).lstrip().startswith((*_NOT_TEXT, b"```")):
            return False
        if b"\x00" in block or block.endswith(b"\x1a"):
            return False
        try:
            block.decode()
        except UnicodeDecodeError:
            return False
    return True


def _one_line_end(text: str) -> str:
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _unfenced(text: str) -> str:
    """Without the code fence that a paste from a chat leaves around it. The lines keep their numbers."""
    if (fence := _FENCE.match(text)) and (body := text[fence.end() :].rstrip()).endswith("\n```"):
        return fence[1] + body.removesuffix("```")
    return text


@contextlib.contextmanager
def _opened(path: Path, label: str) -> Iterator[BinaryIO]:
    try:
        if path.is_dir():
            raise CallsiteError(f"{label}: this is a folder. Name a file in it.")
        _check_size(path.stat().st_size, label)
        with path.open("rb") as file:
            yield file
    except FileNotFoundError:
        raise CallsiteError(f"{label}: there is no such file. Check the path.") from None
    except OSError as error:
        raise CallsiteError(f"{label}: cannot be read ({error.strerror}). Check its permissions.") from None


def _check_size(size: int, label: str) -> None:
    if size > MAX_BYTES:
        raise CallsiteError(f"{label}: it is larger than {MAX_BYTES // 2**30} GiB. Keep a sample of it.")


def _read_bytes(path: Path, label: str) -> bytes:
    data = io.BytesIO()
    with _opened(path, label) as file:
        while block := file.read(BLOCK_BYTES):
            data.write(block)
            _check_size(data.tell(), label)  # A pipe has no size to check beforehand.
    return data.getvalue()


def _decode(data: bytes, label: str) -> str:
    encoding = next((name for mark, name in _MARKS.items() if data.startswith(mark)), None) or _wide(data)
    try:
        return data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        before = data[: error.start].decode(encoding or "utf-8", errors="replace")
    if encoding is not None:
        raise _error(label, before, f"it is not valid {encoding.upper()}, as the file's start is. {_RESAVE}")
    if any(_is_utf8(run[0]) for run in _NON_ASCII.finditer(data)):
        raise _error(label, before, "it is not UTF-8, though other parts of the file are. Type it again.")
    text = data.decode("cp1252", errors="replace")
    if odd := re.search("\ufffd", text) or _NOT_WESTERN.search(text):
        raise _error(label, text[: odd.start()], f"it is neither UTF-8 nor Windows-1252. {_RESAVE}")
    return text


def _wide(data: bytes) -> str | None:
    """UTF-16 with no mark, which shows in the zero half of each ASCII character."""
    even, odd = data[0:16:2], data[1:16:2]
    if even.count(0) == 0 and odd.count(0) > 3:
        return "utf-16-le"
    return "utf-16-be" if odd.count(0) == 0 and even.count(0) > 3 else None


def _is_utf8(run: bytes) -> bool:
    # "ß" before a closing quote is good German in Windows-1252, and by chance also UTF-8.
    return run[0] != 0xDF and "\ufffd" not in run.decode("utf-8", errors="replace")


def _error(label: str, before: str, cause: str) -> CallsiteError:
    line = before.count("\n") + 1
    return CallsiteError(f"{label}, line {line}: {cause}")
