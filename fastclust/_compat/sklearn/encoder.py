"""The encoding of `scale` as a transformer."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted

from ..._core.docstrings import fill_docstring
from ..._core.serializable import Stored, public_in
from ..._core.threads import ThreadExecutor
from ..._data.feature_weights import FeatureWeights
from ..._distances import EUCLIDEAN
from ..._input import Encoder, Scaling, fit_encoder
from ..._kernels.jit import Array
from .table_input import validate_table


@public_in("fastclust")
@fill_docstring
class TableEncoder(Stored, TransformerMixin, BaseEstimator):
    """Encode a table of mixed columns as scaled features, as the `scale` of `kmeans` does.

    Numbers, dates, durations and booleans give one feature each. A category gives an indicator for
    each level, and its indicators together count as one column. In a category of more than 256
    levels, those with at most 1/256 of the rows are pooled as "(other)".

    Parameters
    ----------
    scale : {"zscore", "range", "robust", "quantile"}, default "zscore"
        Divide each column by its standard deviation, range or interquartile range, or take the
        z-scores of its ranks.
    {feature_weights}
    allow_missing : bool, default False
        Encode missing values as NaN, instead of raising a ValueError.

    Attributes
    ----------
    scaling_ : Scaling
        The shift and the divisor of each feature.
    {features_in}

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"age": [20, 60], "plan": ["free", "paid"]})
    >>> TableEncoder().set_output(transform="pandas").fit_transform(table).round(2)
       age  plan=free  plan=paid
    0 -1.0       1.41       0.00
    1  1.0       0.00       1.41
    """

    _encoder: Encoder

    def __init__(
        self,
        scale: str = "zscore",
        *,
        feature_weights: FeatureWeights | None = None,
        allow_missing: bool = False,
    ) -> None:
        self.scale, self.feature_weights, self.allow_missing = scale, feature_weights, allow_missing

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_encoder")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = bool(self.allow_missing)
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def scaling_(self) -> Scaling:
        """The shift and the divisor of each feature."""
        check_is_fitted(self)
        return self._encoder.scaling

    def _fit_transform(self, X: Any, sample_weight: Any) -> Array:
        table, options = validate_table(self, X, reset=True), (self.allow_missing, sample_weight)
        rows, self._encoder = fit_encoder(
            table, self.scale, ThreadExecutor(), *options, self.feature_weights, EUCLIDEAN, None
        )
        return rows

    @fill_docstring
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the type, the levels and the scale of each column.

        Parameters
        ----------
        X : array-like of shape (n, d)
            A pandas, Polars or Arrow table, or an array.
        {y}
        {sample_weight}

        Returns
        -------
        self
            The fitted transformer.

        Examples
        --------
        >>> TableEncoder().fit([[0], [10]]).scaling_.scales.tolist()
        [5.0]
        """
        self._fit_transform(X, sample_weight)
        return self

    @fill_docstring
    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit to a table, and encode it.

        Parameters
        ----------
        X : array-like of shape (n, d)
            A pandas, Polars or Arrow table, or an array.
        {y}
        {sample_weight}

        Returns
        -------
        ndarray of shape (n, n_features_out)
            The features that `transform` returns.

        Examples
        --------
        >>> TableEncoder().fit_transform([[0], [10]]).tolist()
        [[-1.0], [1.0]]
        """
        return self._fit_transform(X, sample_weight)

    def transform(self, X: Any) -> Array:
        """Encode new rows.

        Parameters
        ----------
        X : array-like of shape (n, d)
            Rows with the fitted columns, in any order if they have names.

        Returns
        -------
        ndarray of shape (n, n_features_out)
            The features. They are float32 if all numeric columns are.

        Examples
        --------
        >>> TableEncoder().fit([[0], [10]]).transform([[20]]).tolist()
        [[3.0]]
        """
        check_is_fitted(self)
        table = validate_table(self, X, columns=self._encoder.columns)
        return self._encoder.encode(table, ThreadExecutor())

    def inverse_transform(self, X: Any) -> Any:
        """Convert features, such as cluster centers, back to the fitted columns.

        Parameters
        ----------
        X : array-like of shape (n, n_features_out)
            Encoded rows.

        Returns
        -------
        ndarray or pandas.DataFrame of shape (n, d)
            An array if the fit was on an array of numbers. A category has the level of its largest
            indicator, and is missing if none is positive.

        Examples
        --------
        >>> TableEncoder().fit([[0], [10]]).inverse_transform([[3]]).tolist()
        [[20.0]]
        """
        return self._encoder.decode_table(self.scaling_.inverse_transform(X))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the names of the features.

        Parameters
        ----------
        input_features : array-like of str, optional
            The column names, which must equal `feature_names_in_` if that exists.

        Returns
        -------
        ndarray of str
            A column's name, or a name such as "plan=free" for a level.

        Examples
        --------
        >>> TableEncoder().fit([[0, "a"], [1, "b"]]).get_feature_names_out().tolist()
        ['x0', 'x1=a', 'x1=b']
        """
        check_is_fitted(self)
        names = tuple(_check_feature_names_in(self, input_features))
        return np.array(self._encoder.pooled_schema._replace(names=names).feature_names, object)
