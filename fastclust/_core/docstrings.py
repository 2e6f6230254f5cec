"""The parameter descriptions and sections that public docstrings share."""

import inspect
import re
import textwrap

_ENTRIES = {
    "X": """
        X : array-like of shape (n, d)
            The data: n rows of d finite numbers. It is never modified.""",
    "Z": """
        Z : array-like of shape (n - 1, 4)
            A tree of n leaves as a linkage matrix, as returned by `linkage`.""",
    "labels": """
        labels : array-like of shape (n,), or a fitted result
            The cluster label of each row: a number, a string or any other value.""",
    "labels_true": """
        labels_true : array-like of shape (n,), or a fitted result
            The ground-truth class of each sample: a number, a string or any other value.""",
    "labels_pred": """
        labels_pred : array-like of shape (n,), or a fitted result
            The cluster label of each sample. The values need not match those of `labels_true`.""",
    "a_b": """
        a, b : array-like of shape (n,), or a fitted result
            Two labelings of the same samples, as numbers, strings or any other values.""",
    "partitions": """
        partitions : iterable of array-like
            Labelings of the same samples: a list of them, an array with one in each row, or a
            DataFrame with one in each column.""",
    "noise_label": """
        noise_label : label, optional
            Omit the rows with this label. For a fitted result or estimator, the default is -1.""",
    "normalize": """
        normalize : bool, default False
            Divide by n(n - 1), to give the coefficient of difference K, from 0 to 1.""",
    "average_method": """
        average_method : {"arithmetic", "geometric", "min", "max"}, default "arithmetic"
            Which mean of the two labelings' entropies to divide by.""",
    "beta": """
        beta : float, default 1.0
            The weight of completeness relative to homogeneity in the V-measure.""",
    "n_clusters": """
        n_clusters : int
            The number of clusters, from 1 to the number of rows.""",
    "sample_weight": """
        sample_weight : array-like of shape (n,), optional
            The non-negative weight of each row. By default all rows have equal weight.""",
    "metric": """
        metric : str or callable, default "euclidean"
            A metric name accepted by `scipy.spatial.distance.pdist`, or a function of two rows.""",
    "scale": """
        scale : {"zscore", "range", "robust", "quantile"}, optional
            Divide each column by its standard deviation, range or interquartile range, or take the
            z-scores of its ranks. Dates and durations are numbers, and categorical, string and
            boolean columns are one-hot encoded. Distances use these units.""",
    "feature_weights": """
        feature_weights : dict, optional
            Weights by column name, or by index if `X` has no names, for scaled columns or Gower's
            distance. The default is 1. A weight of 2 counts a column twice, and 0 ignores it.""",
    "allow_missing": """
        allow_missing : bool, default False
            Treat NaN, None, nulls and masked values as missing, and use the observed values.""",
    "rng": """
        rng : int or numpy.random.Generator, optional
            The random seed or generator. By default each call uses a new seed.""",
    "n_threads": """
        n_threads : int, optional
            The maximum number of threads, by default one per CPU. Results do not depend on it.""",
    "executor": """
        executor : concurrent.futures.Executor or distributed.Client, optional
            The executor of the runs, by default this process. Results do not depend on it.""",
    "rows": """
        X : array-like or sparse matrix of shape (n, d)
            The data: n rows of d finite numbers. It is never modified. Memory-mapped files and
            Zarr, HDF5 and Dask arrays are read in blocks.""",
    "init": """
        init : str, array-like or callable, optional
            The initialization: "k-means++", "random", "first" or "maximin" rows; "online" learning
            of means; "auto", which trains on embeddings and is otherwise k-means++; centers of
            shape (n_clusters, d); n_clusters row indices; a label for each row; or a function
            ``(X, n_clusters, rng)`` that returns one of these.""",
    "means_metric": """
        metric : {"euclidean", "cosine"}, default "euclidean"
            "cosine" clusters the L2-normalized rows, with centers of unit norm.""",
    "search_rows": """
        X : array-like or sparse matrix of shape (n, d)
            The data: n rows of d finite numbers, or a table with `scale`. It is never modified.""",
    "search_metric": """
        metric : str or callable, default "euclidean"
            A name accepted by `scipy.spatial.distance.pdist`, "haversine" for latitude and
            longitude in radians, "gower" for mixed tables, or a function of two rows.""",
    "metric_params": """
        metric_params : dict, optional
            Keyword arguments of the metric, such as ``{"p": 3}`` for "minkowski".""",
    "distinct": """
        distinct : bool, default False
            Whether to skip each row that equals an earlier row of its cluster.""",
    "large_clusters": """
        A cluster is large if it has at least two rows and a tenth of the mean number of rows,
        whatever their weights. Smaller ones are ignored, unless none is large, since a far outlier
        often gets its own cluster. This is the unweighted score of He, Xu and Deng (2003),
        "Discovering cluster-based local outliers", with a simpler size threshold.""",
    "recall": """
        recall : float, optional
            The minimum fraction of the true neighbors to find. Below 1, many rows of many features
            are compared only within their nearest k-means clusters, until a sample of exact
            queries confirms this recall. The distances are still exact.""",
    "search_rng": """
        rng : int or numpy.random.Generator, default 0
            The seed or generator of the search, if `recall` is below 1.""",
    "y": """
        y : None
            Ignored. Present for compatibility with pipelines.""",
    "verbose": """
        verbose : int, default 0
            Whether to print convergence information.""",
    "random_state": """
        random_state : int or numpy.random.RandomState, optional
            The random seed or state, by default NumPy's global random state.""",
    "copy_x": """
        copy_x : bool, default True
            Has no effect, since `X` is never modified.""",
    "features_in": """
        n_features_in_ : int
            The number of features seen during `fit`.
        feature_names_in_ : ndarray of shape (d,)
            The column names seen during `fit`, if they were all strings.""",
    "obs": """
        obs : array-like of shape (n, d) or (n,)
            The observations: rows, or scalar values.""",
    "check_finite": """
        check_finite : bool, default True
            Has no effect: NaN and infinity always raise `ValueError`.""",
    "seed": """
        seed : int or numpy.random.RandomState, optional
            A RandomState, or a seed for a new one. Without `rng` or `seed`, NumPy's global one.""",
    "ax": """
        ax : matplotlib.axes.Axes, optional
            The axes to draw on. By default a new figure is created.""",
    "fitted_labels": """
        labels : array-like of shape (n,), or a fitted result
            The cluster label of each row: a number, a string or any other value.
            A result supplies the `metric`, `scale` and `allow_missing` that are not given.""",
    "returns_axes": """
        Returns
        -------
        matplotlib.axes.Axes
            The axes drawn on.""",
    "cite_rousseeuw": """
        References
        ----------
        .. [1] Rousseeuw (1987), "Silhouettes: a graphical aid to the interpretation and
           validation of cluster analysis".""",
    "cite_rosenberg": """
        References
        ----------
        .. [1] Rosenberg and Hirschberg (2007), "V-measure: a conditional entropy-based external
           cluster evaluation measure".""",
    "cite_vinh": """
        References
        ----------
        .. [1] Vinh, Epps and Bailey (2010), "Information theoretic measures for clusterings
           comparison: variants, properties, normalization and correction for chance".""",
    "cite_lloyd": """
        References
        ----------
        .. [1] Lloyd (1982), "Least squares quantization in PCM".""",
    "cite_muellner": """
        References
        ----------
        .. [1] Müllner (2011), "Modern hierarchical, agglomerative clustering algorithms".""",
    "returns_linkage": """
        Returns
        -------
        ndarray of shape (n - 1, 4)
            The linkage matrix. Row i creates node n + i, and holds its two children, its height
            and its count of leaves. Nodes below n are the rows of the data.""",
}


def fill_docstring[Item](item: Item) -> Item:
    """Replace each docstring line that holds only `{name}` with that entry of `_ENTRIES`.

    Indented lines below it continue the description.
    """

    def format_entry(line: re.Match[str]) -> str:
        return textwrap.indent(inspect.cleandoc(_ENTRIES[line[2]]), line[1])

    if item.__doc__:  # `python -OO` removes docstrings
        item.__doc__ = re.sub(r"^( *)\{(\w+)\}$", format_entry, item.__doc__, flags=re.MULTILINE)
    return item
