"""Names a problem of rocblas-bench or hipblaslt-bench, from its own parameters alone."""

from collections.abc import Mapping

from pipeline.model.runs import Case
from pipeline.readers.benchmarks.results import printed, size_in

_DIMENSIONS = ("m", "n", "k")
_LETTERS = ("transA", "transB", "side", "uplo", "diag")
_MATRIX_TYPES = ("a_type", "b_type", "c_type", "d_type")
_USUALLY_ONE = ("alpha", "batch_count", "incx", "incy")
_OFF = ("0", "none", "false", "")


def case_of(parameters: Mapping[str, str]) -> Case:
    """The case for a problem with these parameters, such as 'gemm NN f32_r M=N=K' at the size 1024.

    The size is the first dimension. Every other parameter goes into the name, unless it has its usual value.
    """
    dimensions = {title.upper(): cell for title, cell in parameters.items() if title.lower() in _DIMENSIONS}
    is_square = len(set(dimensions.values())) == 1
    shape = ["=".join(dimensions)] if is_square else [f"{title}={cell}" for title, cell in dimensions.items()][1:]
    in_name_already = {"function", "compute_type", *_LETTERS, *_MATRIX_TYPES, *dimensions, *_DIMENSIONS}
    # Without the function's name, only the list of parameters tells axpy from dot.
    is_named = "function" in parameters or "transB" in parameters
    usual = _usual(parameters, dimensions)
    others = [
        f"{title}={cell}"
        for title, cell in parameters.items()
        if title not in in_name_already and not (is_named and _is_usual(cell, usual.get(title)))
    ]
    letters = "".join(parameters.get(title, "") for title in _LETTERS)
    words = [parameters.get("function"), letters, *_types(parameters), *shape, *others]
    return Case(" ".join(filter(None, words)) or "problem", size_in(next(iter(dimensions.values()), "")))


def _types(parameters: Mapping[str, str]) -> list[str]:
    """The data types for a case's name: the matrices' types, given once if all are equal, and the compute type.

    The compute type is left out if it only repeats the matrices' type.
    """
    types = [parameters[title] for title in _MATRIX_TYPES if title in parameters]
    matrices = ",".join(types[:1] if len(set(types)) == 1 else types)
    return list(dict.fromkeys([matrices, parameters.get("compute_type", "")]))


def _usual(parameters: Mapping[str, str], dimensions: Mapping[str, str]) -> dict[str, str]:
    """The usual value of each parameter that is not usually zero, such as '1' for alpha.

    The usual leading dimensions and strides are those of packed matrices, with no gap between columns or batches.
    """
    usual = dict.fromkeys(_USUALLY_ONE, "1")
    usual |= dict.fromkeys(("bias_type", "aux_type"), parameters.get("d_type", ""))
    sizes = {title: int(size_in(cell) or 0) for title, cell in dimensions.items()}
    first = next(iter(sizes.values()), 0)
    m, n, k = (sizes.get(title, first) for title in "MNK")
    shapes = dict.fromkeys("abcde", (m, n))
    if "transB" in parameters and "K" in sizes:
        shapes["a"] = (m, k) if parameters.get("transA") == "N" else (k, m)
        shapes["b"] = (k, n) if parameters["transB"] == "N" else (n, k)
    for matrix, (rows, columns) in shapes.items():
        leading = int(size_in(parameters.get(f"ld{matrix}", "")) or rows)
        usual |= {f"ld{matrix}": str(rows), f"stride_{matrix}": str(leading * columns)}
    return usual


def _is_usual(cell: str, usual: str | None) -> bool:
    # A complex number is printed as (1,0) or (1: 0).
    real = cell.strip('"').replace(" ", "").replace(":", ",").removeprefix("(").removesuffix(",0)")
    value = f"{number.value:.17g}" if (number := printed(real)) else cell
    return value in _OFF if usual is None else value == usual
