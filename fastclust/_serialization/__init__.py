"""`save` and `load`: serialization of models without pickle."""

import os
from typing import Any

from .._core.archives import Archive
from .._core.serializable import FORMAT, FORMAT_KEY
from .codec import MODEL_CLASSES, JsonDecoder, JsonEncoder, get_class_name, restore_object


def _make_archive(path: str | os.PathLike[str]) -> Archive:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path is a {type(path).__name__}. Give a str or a pathlib.Path.")
    return Archive(
        path, "saved model", FORMAT, "Give a file that fastclust.save wrote.", "settings"
    )


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model to an `.npz` file, without pickle.

    Parameters
    ----------
    model : object
        A result, such as a `KMeansResult`, `Agglomeration`, `KChoice` or `Stability`; a
        `KMeansStream` or `Scaling`; or a fastclust estimator. Labels that are a Dask array are
        computed, and saved as a NumPy array.
    path : str or path-like
        The output file. No suffix is added. An existing file is replaced atomically, keeps its
        permissions, and is unchanged if the write fails.

    Raises
    ------
    TypeError
        If `model` is of another class, even a subclass, or holds a function that it still needs.

    See Also
    --------
    load : Read the model back.

    Examples
    --------
    >>> import tempfile, fastclust as fc
    >>> result = fc.kmeans([[0.0], [2.0], [8.0]], 2, init=[[0.0], [9.0]])
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     fc.save(result, f"{directory}/model.npz")
    ...     fc.load(f"{directory}/model.npz").predict([[7.0]]).tolist()
    [1]
    """
    if (name := get_class_name(model)) not in MODEL_CLASSES:
        supported = ", ".join(class_name.rpartition(".")[2] for class_name in MODEL_CLASSES)
        raise TypeError(
            f"model is a {name}, but save takes only fastclust's own {supported}. "
            "Use pickle for anything else."
        )
    archive, state, encoder = _make_archive(path), model.__getstate__(), JsonEncoder()
    del state[FORMAT_KEY]  # the archive header records it
    header = {"class": name, "state": encoder.encode_attributes(state, "model")}
    archive.write(header, encoder.arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote.

    No code from the file is executed: it can only select from a fixed list of classes.

    Parameters
    ----------
    path : str or path-like
        The input file.

    Returns
    -------
    object
        A model of the saved class, which predicts and continues training like the original.

    Raises
    ------
    ValueError
        If the file is damaged or compressed, is not a saved model, or has a newer format than this
        release reads.

    See Also
    --------
    save : Write a model.

    Examples
    --------
    >>> import tempfile, fastclust as fc
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     fc.save(fc.scaling([[0.0], [4.0]]), f"{directory}/scaling.npz")
    ...     fc.load(f"{directory}/scaling.npz").transform([[6.0]]).tolist()
    [[2.0]]
    """
    archive = _make_archive(path)
    header, arrays = archive.read()
    with archive.translate_errors():
        if header["class"] not in MODEL_CLASSES:
            raise ValueError(f"unknown model class {header['class']!r}")
        state = JsonDecoder(arrays).decode(header["state"]) | {FORMAT_KEY: header["format"]}
    return restore_object(header["class"], state)
