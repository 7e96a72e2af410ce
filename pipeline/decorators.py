"""Decorators that turn functions into stages with options."""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial, update_wrapper
from inspect import signature
from typing import Any, Concatenate, Generic, Literal, ParamSpec, overload

from isoline.pipeline.compose import Chain, StageLike
from isoline.pipeline.errors import ChainError
from isoline.pipeline.frame import PROVIDERS, Frame
from isoline.pipeline.links import Check, Frames, Link
from isoline.pipeline.stream import Stream

P = ParamSpec("P")
Role = Literal["stage", "opens loop", "closes loop"]
Prepare = Callable[[Stream], None] | None
Generator = Callable[Concatenate[Frames, P], Iterable[Frame]]
OfOneFrame = Callable[Concatenate[Frame, P], Frame | None]


class StageFactory(Generic[P]):
    """A decorated function. Call it with its options to get a stage; with none, the call is optional."""

    __name__: str
    __qualname__: str

    def __init__(
        self,
        function: Callable[..., Any],
        needs: Iterable[type],
        provides: Iterable[type] | None,
        role: Role = "stage",
        prepare: Prepare = None,
        lifted: bool = False,
        check: Check | None = None,
    ) -> None:
        update_wrapper(self, function)
        self._function, self._role, self._prepare, self._lifted = function, role, prepare, lifted
        self._check = check
        self._needs, self._provides = tuple(needs), None if provides is None else tuple(provides)
        for kind in self._provides or ():
            PROVIDERS.setdefault(kind, self.__name__)

    def __call__(self, *args: P.args, **options: P.kwargs) -> Chain:
        try:
            signature(self._function).bind(None, *args, **options)
        except TypeError as error:
            raise ChainError(f"{self.__name__}: {error}") from None
        run = partial(_run, self, args, options)
        link = Link(self.__name__, run, self._needs, self._provides, self._role, self._prepare)
        return Chain((replace(link, check=self._check, trusted=self.__module__.startswith("isoline.")),))

    def with_defaults(self) -> Chain:
        return self()  # type: ignore[call-arg]

    def __or__(self, other: StageLike) -> Chain:
        return self.with_defaults() | other

    def __ror__(self, other: StageLike) -> Chain:
        return other | self.with_defaults()

    def __reduce__(self) -> Any:
        # The decorator took the function's name, under which pickle would look for the function.
        if getattr(sys.modules.get(self.__module__), self.__qualname__, None) is self:
            return self.__qualname__
        return StageFactory, (
            self._function,
            self._needs,
            self._provides,
            self._role,
            self._prepare,
            self._lifted,
            self._check,
        )


def _run(factory: StageFactory[Any], args: Any, options: Any, frames: Frames) -> Iterator[Frame]:
    function = factory._function
    if not factory._lifted:
        results: Iterable[Frame] = function(frames, *args, **options)
        return iter(results)
    return (result for frame in frames if (result := function(frame, *args, **options)) is not None)


@overload
def stage(function: Generator[P], /) -> StageFactory[P]: ...
@overload
def stage(
    *,
    needs: Iterable[type] = (),
    provides: Iterable[type] | None = None,
    role: Role = "stage",
    prepare: Prepare = None,
    check: Check | None = None,
) -> Callable[[Generator[P]], StageFactory[P]]: ...
def stage(
    function: Any = None,
    /,
    *,
    needs: Iterable[type] = (),
    provides: Iterable[type] | None = None,
    role: Role = "stage",
    prepare: Prepare = None,
    check: Check | None = None,
) -> Any:
    """Let a generator function over frames take options, and say what data it needs and provides.

    `role` marks the two ends of a feedback loop. `prepare` is called before the source opens. `check` sees each
    frame that has come through a user's stage, with the one before, and says what is wrong with it.
    """
    make = partial(StageFactory, needs=needs, provides=provides, role=role, prepare=prepare, check=check)
    return make if function is None else make(function)


@overload
def per_frame(function: OfOneFrame[P], /) -> StageFactory[P]: ...
@overload
def per_frame(
    *, needs: Iterable[type] = (), provides: Iterable[type] | None = None
) -> Callable[[OfOneFrame[P]], StageFactory[P]]: ...
def per_frame(function: Any = None, /, *, needs: Iterable[type] = (), provides: Iterable[type] | None = None) -> Any:
    """Like `stage`, for a function of one frame. It returns a frame, or None to drop it."""
    make = partial(StageFactory, needs=needs, provides=provides, lifted=True)
    return make if function is None else make(function)
