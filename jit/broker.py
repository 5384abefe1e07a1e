"""The compiler's only way to the heap. Each answer records the dependencies that keep it true."""

from typing import Protocol

from ..protocol.objects import Ref
from ..protocol.refs import (
    AccessInfo,
    AccessMode,
    Constant,
    Construction,
    ElementAccess,
    FastLiteral,
    GlobalInfo,
)


class Broker(Protocol):
    """An answer of None means that the generic operation must be used."""

    async def poll(self, site: str = ...) -> None: ...

    async def feedback_maps(self, maps: tuple[Ref, ...], /) -> tuple[Ref, ...]: ...

    async def stable_map(self, object: Ref, /) -> Ref | None: ...

    async def property_access(
        self, map: Ref, name: str, mode: AccessMode, /
    ) -> AccessInfo | None: ...

    async def constant_field(self, holder: Ref, info: AccessInfo, /) -> Constant | None: ...

    async def element_access(
        self, maps: tuple[Ref, ...], /
    ) -> tuple[ElementAccess, ...] | None: ...

    async def global_access(self, cell: Ref, /) -> GlobalInfo | None: ...

    async def construct(self, function: Ref, /) -> Construction | None: ...

    async def literal(self, site: Ref, /) -> FastLiteral | None: ...

    async def no_elements_protector(self) -> bool: ...

    async def fills_holes(self, map: Ref, /) -> bool: ...

    async def prototype_property(self, function: Ref, /) -> Ref | None: ...
