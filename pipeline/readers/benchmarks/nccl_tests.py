"""The tables of nccl-tests and rccl-tests."""

import re
from dataclasses import replace

from pipeline.model.metrics import own_metric
from pipeline.model.runs import Case
from pipeline.readers.benchmarks.results import NOT_A_NUMBER, Results, printed

HEADER = r"#\s+size\s+count\s+type\b.*\balgbw\s+busbw\b.*"
_TIME = own_metric("time_us", "us", title="Time per call")
# algbw is left out: it is the size over the time.
_BUS = replace(own_metric("busbw_gbs", "GB/s", lower_is_better=False, title="Bus bandwidth"), follows="time_us")
_PLACES = ("out-of-place", "in-place")
# A row is printed in pieces, and the library's log can come between them.
_LOG = re.compile(r"(?:\[\d{4}-[^\]\n]*\] )?[A-Za-z][\w.-]{0,200}:\d+:\d+ \[\d+\] [^\n]*\n")
_RANK = re.compile(r"^(?: *\d+: |\[\d+,\d+\]<stdout>:)", re.MULTILINE)
_ROW = re.compile(r"\s*\d{1,18}\s+\d+\s+[a-z]", re.ASCII)
_STARTING = re.compile(r"# Collective test starting: (\S+)")
_FAILED = re.compile(
    r"^#\s*((?:Out of bounds values|Avg bus bandwidth)\s*:.*FAILED)|(Test \w+ failure.*)", re.MULTILINE
)


def read(text: str, said: str = "") -> Results:
    results = Results()
    text = _LOG.sub("", _RANK.sub("", text))
    is_mixed = len(set(_STARTING.findall(text))) > 1
    titles: list[str] = []
    table, collective, tables, damaged = "", "", 0, 0
    for line in text.splitlines():
        if starting := _STARTING.match(line):
            collective = starting[1]
        elif header := re.search(HEADER, line):
            titles, tables = header[0].split()[1:], tables + 1
            # Older tables do not name their collective, so several in one output must be kept apart by their order.
            table = collective if is_mixed else f"table {tables}" if tables > 1 and not collective else ""
        elif titles and _ROW.match(line):
            damaged += not _add_row(results, table, titles, line.split())
    if damaged:
        results.remarks.append("rows that are cut off or damaged were left out.")
    for summary, crash in _FAILED.findall(text):
        if crash or not (results.failed and summary.startswith("Out of bounds")):
            results.error = f"reported '{' '.join((summary or crash).split())}'"
    return results


def _add_row(results: Results, table: str, titles: list[str], cells: list[str]) -> bool:
    if "redop" in titles and len(cells) > 3 and printed(cells[3]):
        # Some versions leave it blank for a collective that reduces nothing.
        titles = [title for title in titles if title != "redop"]
    starts = [place - 1 for place, title in enumerate(titles) if title == "algbw"]
    if len(cells) < starts[-1] + 3 or not all(printed(cells[start]) for start in starts):
        return False
    named = dict(zip(titles, cells, strict=False))
    root = f"root {named['root']}" if named.get("root", "0") not in ("-1", "0") else ""
    name = " ".join(word for word in (table, named["type"], named.get("redop"), root) if word and word != "none")
    for place, start in zip(_PLACES, starts, strict=False):
        case = Case(f"{name} {place}", int(cells[0]))
        results.add(case, _TIME, printed(cells[start]) or NOT_A_NUMBER)
        if case.size:
            results.add(case, _BUS, printed(cells[start + 2]) or NOT_A_NUMBER)
        # The older `error` is the largest deviation, which need not be zero; only the summary says if it is too large.
        wrong = printed("".join(cells[start + 3 : start + 4])) if "#wrong" in titles else None
        if wrong and wrong.value:
            results.failed[case] = f"computed wrong results (#wrong is {wrong.value:g})"
    return True
