"""Property cells. A global goes from constant to constant-type to mutable, and never back."""

from typing import Any

from ...jit.js.cons_string import ConsString
from ...protocol.objects import CONSTANT, CONSTANT_TYPE, HOLE, INVALIDATED, MUTABLE, UNDEFINED_CELL
from ...protocol.values import same
from .code import PROPERTY_CELL_CHANGED_GROUP
from .model import JSObject, PropertyCell
from .state import HeapState


def try_store_global(cell: PropertyCell, value: Any) -> bool:
    """Store unless that changes the cell's type."""
    cell_type = cell.cell_type
    if cell_type == MUTABLE or (cell_type == CONSTANT_TYPE and _same_type(cell.value, value)):
        cell.value = value
        return True
    return cell_type == CONSTANT and _is_identical(cell.value, value)


async def set_global(heap: HeapState, cell: PropertyCell, value: Any) -> None:
    if try_store_global(cell, value):
        return
    if cell.cell_type == UNDEFINED_CELL:
        cell_type = CONSTANT
    elif cell.cell_type == CONSTANT and _same_type(cell.value, value):
        cell_type = CONSTANT_TYPE
    else:
        cell_type = MUTABLE
    await _change(heap, cell, cell_type, value)


async def invalidate_global(heap: HeapState, name: str) -> None:
    """The global is deleted or reconfigured. If it comes back, it gets a new cell."""
    if cell := heap.globals.pop(name, None):
        await _change(heap, cell, INVALIDATED, HOLE)


async def invalidate_protector(heap: HeapState, protector: PropertyCell) -> None:
    if protector.value:
        await _change(heap, protector, MUTABLE, False)


async def _change(heap: HeapState, cell: PropertyCell, cell_type: str, value: Any) -> None:
    cell.cell_type, cell.value = cell_type, value
    # V8 marks the cell as in transition meanwhile, so a compiler never pairs the words wrongly.
    await heap.mirror.write_all(cell)
    heap.deoptimize_group(cell, PROPERTY_CELL_CHANGED_GROUP)


def _is_identical(a: Any, b: Any) -> bool:
    return a is b or (
        type(a) is type(b) and not isinstance(a, JSObject | ConsString) and same(a, b)
    )


def _same_type(old: Any, new: Any) -> bool:
    if type(old) is not type(new):
        return False
    if isinstance(new, JSObject):
        return old.map is new.map and new.map.is_stable
    return True
