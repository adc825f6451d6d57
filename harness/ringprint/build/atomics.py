"""Atomics that are too wide, or too loosely aligned, for one instruction.

Code generation would make library calls of them, with safepoints between the hook and the access.
But a hook holds its lines until the next safepoint, so plain loads and stores after it are atomic.
"""

import re

from ringprint.build import ir
from ringprint.build.accesses import Access, Hook, parse_access

_LIBRARY_CALL = re.compile(
    rf"(?:(%{ir.NAME}) = )?(?:tail )?call [\w ]+ "
    r"@__atomic_(load|store|exchange|compare_exchange)\((.*)"
)
_MOST_INLINE = 256  # wider objects are copied under a lock, by guest/runtime/atomics.c
_ORDERS = {"0": "monotonic", "1": "acquire", "2": "acquire", "3": "release", "4": "acq_rel"}
_FUNCTIONS = {"max": "smax", "min": "smin", "umax": "umax", "umin": "umin"}
_FUNCTIONS |= {"fmax": "maxnum", "fmin": "minnum"}


def inline_library_call(instruction: str, writer: ir.Writer) -> bool:
    """Makes a call of `__atomic_load` or its kin one access, with the order that it asks for."""
    found = _LIBRARY_CALL.match(instruction)
    if not found:
        return False
    size, target, *rest = (ir.type_and_value(operand)[1] for operand in ir.split(found[3]))
    if not size.isdigit() or not 0 < int(size) <= _MOST_INLINE:
        return False
    type_, order = f"i{int(size) * 8}", _ORDERS.get(rest[-1], "seq_cst")

    def load(pointer: str) -> str:
        return f"{type_} " + writer.value(f"load {type_}, ptr {pointer}, align 1")

    if found[2] == "store":
        writer.add(f"store atomic {load(rest[0])}, ptr {target} {order}, align 1")
        return True
    if found[2] == "load":
        old, to = writer.value(f"load atomic {type_}, ptr {target} {order}, align 1"), rest[0]
    elif found[2] == "exchange":
        old = writer.value(f"atomicrmw xchg ptr {target}, {load(rest[0])} {order}, align 1")
        to = rest[1]
    else:
        orders = f"{_ORDERS.get(rest[2], 'seq_cst')} {order}"
        swap = f"cmpxchg ptr {target}, {load(rest[0])}, {load(rest[1])} {orders}, align 1"
        pair = f"{{ {type_}, i1 }} {writer.value(swap)}"
        old, swapped = writer.value(f"extractvalue {pair}, 0"), found[1]
        writer.add(f"{swapped} = extractvalue {pair}, 1")
        to = writer.value(f"select i1 {swapped}, ptr {writer.temporary(type_)}, ptr {rest[0]}")
    writer.add(f"store {type_} {old}, ptr {to}, align 1")
    return True


def spell_out(function: ir.Function) -> None:
    """Makes plain accesses of such atomics, which have their hooks by now."""
    writer = ir.Writer(function, "atomic")
    writer.rewrite(lambda instruction: _spell_out(instruction, writer))


def _spell_out(instruction: str, writer: ir.Writer) -> bool:
    access = (
        parse_access(instruction) if "atomic" in instruction or "cmpxchg" in instruction else None
    )
    if access is None or Hook.ATOMIC not in access.hook or Hook.FENCE in access.hook:
        return False
    size, type_ = ir.size_of(access.type), access.type
    if size in (1, 2, 4, 8) and access.alignment >= size:
        return False
    place = f"ptr {access.pointer}, align 1"
    if Hook.COMPARE in access.hook:
        old = writer.value(f"load volatile {type_}, {place}")
        expected, desired = access.values
        swapped = writer.value(f"icmp eq {type_} {old}, {expected}")
        new = writer.value(f"select i1 {swapped}, {type_} {desired}, {type_} {old}")
        half = writer.value(f"insertvalue {{ {type_}, i1 }} poison, {type_} {old}, 0")
        writer.add(f"{access.result} = insertvalue {{ {type_}, i1 }} {half}, i1 {swapped}, 1")
    elif Hook.READ in access.hook:
        writer.add(f"{access.result} = load volatile {type_}, {place}")
        if Hook.WRITE not in access.hook:
            return True
        new = _updated(access, writer)
    else:
        (new,) = access.values
    writer.add(f"store volatile {type_} {new}, {place}")
    return True


def _updated(access: Access, writer: ir.Writer) -> str:
    type_, old, (value,) = access.type, access.result, access.values
    if access.operation == "xchg":
        return value
    if access.operation == "nand":
        return writer.value(f"xor {type_} {writer.value(f'and {type_} {old}, {value}')}, -1")
    if function := _FUNCTIONS.get(access.operation):
        return writer.value(f"call {type_} @llvm.{function}({type_} {old}, {type_} {value})")
    return writer.value(f"{access.operation} {type_} {old}, {value}")
