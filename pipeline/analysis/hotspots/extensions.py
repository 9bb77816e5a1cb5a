"""Joins the two explanations of a Python program that calls a compiled extension of its own project."""

from dataclasses import replace

from pipeline.model.hotspots import CallNode, Explanation, Frame, Hotspot

# A Python line is taken for the extension's caller if their times, or their changes, are within this factor.
_ALIKE = 2.5
_LEAST_SHARE = 0.05
"""Without a baseline, a line of the extension is listed if it has this share of the run."""


def with_extension(python: Explanation, compiled: Explanation) -> Explanation:
    """Returns the Python explanation, with the extension's lines before the Python line that calls them."""
    least_s = _LEAST_SHARE * python.elapsed_s

    def matters(hotspot: Hotspot) -> bool:
        return hotspot.changed if python.baseline else (hotspot.value_s or 0) >= least_s

    def amount(hotspot: Hotspot) -> float:
        return (hotspot.change_s if python.baseline else hotspot.value_s) or 0.0

    lines, functions = (list(filter(matters, group)) for group in (compiled.hotspots, compiled.functions))
    total_s = sum(map(amount, functions or lines))
    if not total_s:
        return python
    alike = [hotspot for hotspot in python.hotspots if 1 / _ALIKE < amount(hotspot) / total_s < _ALIKE]
    # No Python profiler sees into compiled code, so a line whose time is in Python code is not the caller.
    alike = [hotspot for hotspot in alike if not (hotspot.kind_is_known and hotspot.kind == "python")]
    caller = min(alike, key=lambda hotspot: abs(amount(hotspot) - total_s), default=None)
    if caller is None:
        return replace(python, hotspots=(*python.hotspots, *lines), functions=(*python.functions, *functions))
    frame = caller.frame
    lines = [line if line.through else replace(line, through=frame, through_touched=caller.touched) for line in lines]
    others = (replace(hotspot, calls_extension=hotspot is caller) for hotspot in python.hotspots)
    other_functions = (function for function in python.functions if (function.file, function.function) != frame[:2])
    tree = _grafted(python.tree, frame, compiled.tree) if python.tree and compiled.tree else python.tree
    return replace(
        python,
        hotspots=(*lines, *others),
        functions=(*functions, *other_functions),
        tree=tree,
        edited_call=compiled.edited_call,
    )


def _grafted(root: CallNode, caller: Frame, extension: CallNode) -> CallNode:
    """Hangs the extension's call tree below the largest box of the function that calls it."""
    boxes = [box for box in _boxes(root) if (box.file, box.name) == caller[:2]]
    target = max(boxes, key=lambda box: max(box.value_s or 0, box.baseline_s or 0), default=None)

    def graft(node: CallNode) -> CallNode:
        if node is not target:
            return replace(node, children=tuple(map(graft, node.children)))
        # The two profilers ran separately, so the extension's boxes may have to shrink to fit.
        old, new = (_fitting(node, extension, side) for side in ("baseline_s", "value_s"))
        return replace(node, children=(*(_scaled(child, old, new) for child in extension.children), *node.children))

    return graft(root)


def _boxes(node: CallNode) -> list[CallNode]:
    return [node, *(box for child in node.children for box in _boxes(child))]


def _fitting(node: CallNode, extension: CallNode, side: str) -> float:
    room_s = (getattr(node, side) or 0.0) - sum(getattr(child, side) or 0.0 for child in node.children)
    needed_s: float = getattr(extension, side) or 0.0
    return min(max(room_s, 0.0) / needed_s, 1.0) if needed_s else 1.0


def _scaled(node: CallNode, old: float, new: float) -> CallNode:
    return replace(
        node,
        baseline_s=node.baseline_s and node.baseline_s * old,
        value_s=node.value_s and node.value_s * new,
        children=tuple(_scaled(child, old, new) for child in node.children),
    )
