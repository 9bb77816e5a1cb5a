"""Files are read as editors and spreadsheets save them."""

import codecs

from hypothesis import given
from hypothesis import strategies as st

from variants.system.text import decode

_UNICODE = st.text(st.characters(codec="utf-8", exclude_characters="\r\0\ufeff"), min_size=1)


@given(_UNICODE, st.sampled_from(["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]))
def test_a_byte_order_mark_names_the_encoding_and_is_dropped(text, encoding):
    assert decode(f"\ufeff{text}".encode(encoding)) == text


@given(_UNICODE)
def test_text_without_a_mark_is_utf_8_whatever_it_declares(text):
    declared = f'<meta charset="koi8-r">{text}'
    assert decode(declared.encode()) == declared


def test_other_text_is_windows_1252_and_newlines_are_plain():
    assert decode("5 µs, 3 €\r\nnext\r".encode("cp1252")) == "5 µs, 3 €\nnext\n"


@given(st.sampled_from([b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF32_BE]), st.binary())
def test_any_bytes_give_text_that_can_be_stored(mark, data):
    decode(mark + data).encode()
