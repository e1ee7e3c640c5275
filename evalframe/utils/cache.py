"""Results that are computed once for an immutable object, and live as long as it does."""

from collections.abc import Callable
from functools import wraps
from threading import RLock
from typing import Any, Concatenate, ParamSpec, TypeVar

Owner = TypeVar("Owner")
P = ParamSpec("P")
R = TypeVar("R")


class _Memo(dict[Any, Any]):
    def __reduce__(self) -> tuple[type, tuple[()]]:
        """Pickle as empty, since results may hold closures."""
        return _Memo, ()


def memoized(function: Callable[Concatenate[Owner, P], R]) -> Callable[Concatenate[Owner, P], R]:
    """Cache a function's results on its first argument. The others must be hashable, or lists of such."""

    @wraps(function)
    def cached(owner: Owner, /, *args: P.args, **kwargs: P.kwargs) -> R:
        memo = vars(owner).get("_memo") or vars(owner).setdefault("_memo", _Memo())
        key = function, *(tuple(each) if isinstance(each, list) else each for each in args), *kwargs.items()
        if key not in memo:
            # A second thread waits for the first one's result, and does not compute it again.
            with memo.setdefault((RLock, key), RLock()):
                if key not in memo:
                    memo[key] = function(owner, *args, **kwargs)
        result: R = memo[key]
        return result

    return cached
