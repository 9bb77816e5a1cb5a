"""A small analyser of synthetic GPU counters: analyse.py metrics|ranking|export|totals DISPATCHES."""

import sys

from counters import export, formulas, ranking, recording


def main() -> None:
    report, dispatches = sys.argv[1], recording.synthetic(int(sys.argv[2]))
    if report == "metrics":
        rows = formulas.averages(dispatches)
    elif report == "ranking":
        rows = ranking.top_kernels(dispatches)
    elif report == "export":
        rows = export.checksum(dispatches)
    else:
        rows = recording.totals(dispatches)
    for name, value in rows:
        print(f"{name:<24}{value:>18.3f}")


main()
