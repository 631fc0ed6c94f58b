"""The exports that an estimator and a formula's fit both offer."""

from collections.abc import Sequence
from typing import Any


class Exportable:
    def to_sql(
        self,
        table: str | Sequence[str],
        dialect: str = "duckdb",
        *,
        offset: Any = None,
        exposure: Any = None,
    ) -> str:
        """A SELECT of the table's columns, `prediction`, and each class's ``probability_<label>``.

        A row that `predict` would refuse gets NULL. It needs the extra "sql".

        Parameters
        ----------
        table : str or list of str
            The name of a table or a view, such as ``"loans"`` or ``"bank.loans"``; or its parts.
        dialect : str
            One of sqlglot's, such as "duckdb", "sqlite" or "postgres".
        offset, exposure : str or float, optional
            A column's name, or one number for all rows. By default, the columns that the fit
            named. With a score for each class, `offset` lists a column for each.

        Returns
        -------
        str

        Examples
        --------
        >>> import sqlite3, fastgd as fg
        >>> query = fg.LinearRegression().fit([[0], [1]], [1, 3]).to_sql("new", "sqlite")
        >>> database = sqlite3.connect(":memory:")
        >>> _ = database.execute("CREATE TABLE new AS SELECT 2 AS x0")
        >>> [round(value, 6) for value in database.execute(query).fetchone()]
        [2, 5.0]
        >>> database.close()
        """
        from .sql import query

        return query(self._outputs(offset, exposure), table, dialect)

    def to_onnx(self, *, offset: Any = None, exposure: Any = None) -> Any:
        """A graph with an input for each column, and the outputs `prediction` and `probabilities`.

        An input is a vector of float64 or of text, in which NaN or the empty text is missing. A
        row that `predict` would refuse gets those as its outputs. It needs the extra "onnx".

        Parameters
        ----------
        offset, exposure : str or float, optional
            As in `to_sql`.

        Returns
        -------
        onnx.ModelProto
        """
        from .onnx import model_proto

        return model_proto(self._outputs(offset, exposure))

    def _outputs(self, offset: Any, exposure: Any) -> Any:
        raise NotImplementedError
