"""A model's file: a zip of `model.json` and of arrays. docs/storing.md has the layout."""

import errno
import io
import json
import math
import os
import uuid
import zipfile
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from . import foreign
from .state import FORMAT, class_of, is_ours, rebuilt, require_readable, state_of

# Unpacked, a file may take so many bytes, plus so many times its size. `save` does not compress.
FREE_BYTES, MOST_EXPANSION = 2**26, 20
WITH_ROWS = ("fastgd._data", "fastgd._backends", "fastgd._toolbox")  # whose kinds no model holds
File = str | os.PathLike[str] | IO[bytes]


class Refused(ValueError):
    """A file that may well be whole."""


def save(model: Any, file: File) -> None:
    """Store a model as plain data, with no pickle and no training rows.

    Parameters
    ----------
    model : fitted estimator or FormulaFit
    file : path or binary file
        An earlier file at this path is replaced only once the new one is whole.

    Examples
    --------
    >>> import io, fastgd as fg
    >>> fg.save(fg.LinearRegression().fit([[0], [1]], [1, 3]), file := io.BytesIO())
    >>> fg.load(io.BytesIO(file.getvalue())).predict([[2]]).round(6)
    array([5.])
    """
    state = state_of(model) or {}
    if is_ours(type(model)) and state.get("model", 0) is None:
        raise ValueError(
            f"This {type(model).__name__} is not fitted yet. Fit it, and then save it."
        )
    if not is_ours(type(model)) or state.get("model") is None:
        raise ValueError(
            f"save takes a fitted estimator of fastgd's own or a fit of fastgd.fit, which this "
            f"{type(model).__name__} is not. Others, such as pipelines, can be pickled."
        )
    arrays: dict[int, np.ndarray] = {}
    state.pop("pickled", None)  # what only a pickle holds
    content = {"format": FORMAT, **{k: _plain(v, k, arrays) for k, v in state.items()}}
    if not isinstance(file, (str, os.PathLike)):
        return _write(file, content, arrays)
    path = Path(file).resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such folder", os.fspath(file))
    unfinished = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with open(unfinished, "xb") as opened:
            _write(opened, content, arrays)
            opened.flush()
            os.fsync(opened.fileno())
        if path.exists():
            unfinished.chmod(path.stat().st_mode)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def _write(file: IO[bytes], content: dict[str, Any], arrays: dict[int, np.ndarray]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(content, allow_nan=False))
        for number, array in enumerate(arrays.values()):
            with archive.open(f"{number}.npy", "w", force_zip64=array.nbytes > 2**30) as member:
                np.save(member, np.asarray(array, order="C"), allow_pickle=False)


def _plain(value: Any, place: str, arrays: dict[int, np.ndarray]) -> Any:
    """As JSON's values. `arrays` gains those that it names."""
    value = value.item() if isinstance(value, (np.number, np.bool_, np.str_)) else value
    if value is None or type(value) in (bool, int, str):
        return value
    if type(value) is float and math.isfinite(value):
        return value
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        arrays[id(value)] = value
        return {"kind": "array", "file": f"{list(arrays).index(id(value))}.npy"}
    if isinstance(value, list):
        return [_plain(each, place, arrays) for each in value]
    is_json = type(value) is dict and {*map(type, value)} <= {str} and "kind" not in value
    if (state := value if is_json else state_of(value)) is None:
        name = getattr(value, "__name__", type(value).__name__)
        raise ValueError(
            f"{name!r}, in the model's {place}, cannot be stored as data. Fit the model without "
            "it, or pickle the model."
        )
    return {key: _plain(each, f"{place}.{key}", arrays) for key, each in state.items()}


def load(file: File, *, trusted: bool = False) -> Any:
    """Open a model that `save` has stored. No code from the file is run.

    Parameters
    ----------
    file : path or binary file
    trusted : bool
        Allow a formula that is not plain. Such a formula is Python code, and runs at each
        prediction.

    Returns
    -------
    estimator or FormulaFit
    """
    if not (isinstance(file, (str, os.PathLike)) or hasattr(file, "read")):
        raise ValueError("load takes a path or a binary file. Wrap bytes in io.BytesIO.")
    packed = Path(file).read_bytes() if isinstance(file, (str, os.PathLike)) else file.read()
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > FREE_BYTES + MOST_EXPANSION * len(packed):
                raise Refused(f"The file is oversized: it would unpack to {size:,} bytes.")
            content = json.loads(archive.read("model.json"))
            _require(partial(require_readable, content["format"]))
            read = cache(lambda name: np.load(io.BytesIO(archive.read(name)), allow_pickle=False))
            content["model"] = _built(content["model"], read, trusted)
            content["model"].check()
            return _built(content, read, trusted)
    except Refused:
        raise
    except Exception as error:  # whatever a wrong byte leads to
        raise ValueError(f"The file is damaged, or is no model of fastgd's: {error!r}.") from error


def _require(check: Any) -> None:
    try:
        check()
    except ValueError as error:
        raise Refused(*error.args) from None


def _built(value: Any, read: Any, trusted: bool) -> Any:
    if type(value) is list:
        return [_built(each, read, trusted) for each in value]
    if type(value) is not dict:
        return value
    state = {key: _built(each, read, trusted) for key, each in value.items()}
    if (kind := state.get("kind")) in (None, "array"):
        return read(state["file"]) if kind else state
    if kind not in foreign.BUILDERS and class_of(kind).__module__.startswith(WITH_ROWS):
        raise ValueError(f"A model holds no {kind}.")
    built = rebuilt(state)
    if not trusted and hasattr(type(built), "require_plain"):
        _require(built.require_plain)
    return built
