"""Converts a workload to and from the JSON bytes that the store keeps."""

from pydantic import TypeAdapter, ValidationError

from pipeline.model.workloads import Workload

_WORKLOAD = TypeAdapter(Workload)


def dump(workload: Workload) -> bytes:
    return _WORKLOAD.dump_json(workload, exclude_defaults=True)


def parse(content: bytes) -> Workload | None:
    try:
        return _WORKLOAD.validate_json(content)
    except ValidationError:
        return None
