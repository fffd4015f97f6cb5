"""A GraphFrame whose percentiles take part in differences and ratios, but are never summed."""

import copy
from typing import Any

from hatchet import GraphFrame


class ProfileGraphFrame(GraphFrame):  # type: ignore[misc]
    """hatchet both sums and subtracts its metrics, so the other statistics are metrics only within `sub` and `div`."""

    def sub(self, other: Any) -> Any:
        return self._compare_statistics(other, GraphFrame.sub)

    def div(self, other: Any) -> Any:
        return self._compare_statistics(other, GraphFrame.div)

    def filter(self, *arguments: Any, **keywords: Any) -> Any:
        return self._convert_result(super().filter(*arguments, **keywords))

    def _compare_statistics(self, other: Any, operation: Any) -> Any:
        operand = copy.copy(self)
        operand.exc_metrics = [name for name in self.dataframe.select_dtypes("number") if name in other.dataframe]
        result = operation(operand, other)
        result.exc_metrics = list(self.exc_metrics)
        return self._convert_result(result)

    def _convert_result(self, result: Any) -> Any:
        result.__class__ = type(self)  # hatchet's methods construct its own class
        return result
