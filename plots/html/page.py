"""One self-contained page, made of sections. Each section is a tab with an address of its own.

    page.write(folder / "x.html", "Title", [Section("kernels", "Kernels", "gpu/kernels.js", data, ("gpu/gpu.css",))])

A section's script and styles lie under `assets/<area>/`. The script is an ES module that exports

    export function render(root, data, params) { root.append(h("h2", {}, data.name)); }

`root` is an empty element in the page, `data` is the section's own, and `params` holds the parameters of the address
`#kernels?name=value`, as strings that anyone may have typed. `render` is called anew whenever a link changes the
address. It may be async, and may return a function that is called when the view is left. Only `import { a, b } from
"../frame/dom.js"` and `export function|const|class` are understood, without cycles; what is imported is inlined too.
A view that is entered scrolls to its element with a `data-target` attribute, if it has one. Back, a reload and a
change of tab restore the scroll position of the window, and of elements with a `data-scrolls` attribute.

The shared modules, in `assets/frame/`, describe their exports:

    dom.js       h, svg, fill: elements whose content is only ever text
    route.js     params, link, resume, go, update, remember, orWarn: state that lives in the address
    filter.js    compile, listSubject, exactly: the language of every filter box
    table.js     table: sorted, filtered, paged, with CSV export
    columns.js   timeColumn: a column of nanoseconds for `table`
    widgets.js   card, facts, badge, notice, select, choices, filterBox, disclosure, copyButton, download
    format.js    number, integer, percent, duration, bytes, plural
    lists.js     groupBy
    charts.js    responsive, scale, plot, legend, bars, pie, color
    tooltip.js   tip, showTip, hideTip
    theme.js     cssColor, onTheme: for drawing on a canvas

`frame/theme.css` has the colours as variables, and `frame/base.css` the shared classes. The page's policy forbids the
network, `eval` and `style="..."` attributes; `h` takes `{ style: { width: "5px" } }`. `.ci/lint-pages` checks assets.
"""

import base64
import gzip
import hashlib
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from plots.html.bundle import ASSETS, bundle
from plots.wording.words import printable

_FRAME_STYLES = [f"frame/{name}.css" for name in ("theme", "base", "widgets", "table", "charts")]
_COMPRESS_FROM_BYTES = 50_000


@dataclass(frozen=True)
class Section:
    id: str
    """The section's name in the page's address. It must be unique in its page."""
    title: str
    script: str
    """The path of the section's module. Like those of the styles, it is relative to `assets/`."""
    data: object = None
    """Any JSON value; NaN and infinity become null.

    It is parsed when the section is first shown, and an object that several sections are given is stored once.
    """
    styles: tuple[str, ...] = ()
    group: str = ""
    """A label that is shown before the adjacent tabs that share it."""
    under: str = ""
    """For a section that has no tab and is reached by links: the id of the tab to mark as current while it is shown."""
    parts: Sequence[object] = ()
    """More JSON values, each parsed only on demand: `render` gets a fourth argument `part`, as in `await part(3)`."""
    shared: tuple[str, ...] = ()
    """The URL parameters that keep their values when the user switches to another section.

    This applies between sections that have the same `data` and both list the parameter.
    """


def write(path: Path, title: str, sections: Sequence[Section], subtitle: str = "") -> None:
    path.write_text(render(title, sections, subtitle), encoding="utf-8")


def render(title: str, sections: Sequence[Section], subtitle: str = "") -> str:
    """Returns the page's HTML. The page opens with the first section."""
    from jinja2 import Environment, StrictUndefined

    if len({section.id for section in sections}) != len(sections):
        raise ValueError("two sections share an id")
    data = {id(value): value for section in sections for value in (section.data, *section.parts)}
    places = {key: place for place, key in enumerate(data)}
    manifest = [
        {
            "id": section.id,
            "title": section.title,
            "script": section.script,
            "under": section.under,
            "shared": section.shared,
            "data": places[id(section.data)],
            "parts": [places[id(part)] for part in section.parts],
        }
        for section in sections
    ]
    script = bundle("frame/app.js", [section.script for section in sections])
    sheets = dict.fromkeys([*_FRAME_STYLES, *(name for section in sections for name in section.styles)])
    style = "".join((ASSETS / name).read_text(encoding="utf-8") for name in sheets)
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string((ASSETS / "frame/page.html.j2").read_text(encoding="utf-8"))
    return printable(
        template.render(
            title=title,
            subtitle=subtitle,
            tabs=[section for section in sections if not section.under],
            manifest=_json(manifest),
            data=[_embedded(value) for value in data.values()],
            script=script,
            style=style,
            policy=f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; "
            "img-src data:; base-uri 'none'; form-action 'none'",
        )
    )


def _embedded(value: object) -> tuple[str, str]:
    """Returns a media type and the value as text that cannot end the element around it. Large values are compressed."""
    text = _json(value)
    if len(text) < _COMPRESS_FROM_BYTES:
        return "application/json", text
    return "application/gzip", base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


def _json(value: object) -> str:
    try:
        text = json.dumps(value, separators=(",", ":"), allow_nan=False)
    except ValueError:
        text = json.dumps(_finite(value), separators=(",", ":"), allow_nan=False)
    return text.replace("<", "\\u003c")


def _finite(value: object) -> object:
    """Returns the value with None in place of each NaN and infinity, which JSON cannot hold."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    return [_finite(item) for item in value] if isinstance(value, list | tuple) else value


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
