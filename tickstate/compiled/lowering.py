"""Teaches numba the state classes: a pointer type whose attributes are the struct's fields."""

import ctypes
import functools
import itertools
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, signature
from numba.np.arrayobj import populate_array

from tickstate.compiled import marks
from tickstate.compiled.cpython import C_INT, DOUBLE, NULL, POINTER, VOID, WORD, CPython
from tickstate.compiled.kinds import Array, Call, Child, Children, Kind
from tickstate.compiled.pipeline import OPTIONS

_SCALARS: dict[Kind, Any] = {
    float: types.float64,
    int: types.int64,
    bool: types.boolean,
    None: types.none,
}
_registered: set[Callable[..., Any]] = set()
_serials = itertools.count()


class StateType(types.Type):
    cls: Any


class CallType(types.Callable):
    def __init__(self, call: Call) -> None:
        self.call = call
        super().__init__(repr(call))

    def get_call_type(self, context: Any, args: Any, named: Any) -> Any:
        arguments = map(numba_type, self.call.arguments)
        return signature(numba_type(self.call.returns), *arguments, recvr=self)

    def get_call_signatures(self) -> Any:
        return (), True

    def get_impl_key(self, sig: Any) -> Any:
        return CallType


@functools.cache
def numba_type(kind: Kind) -> Any:
    if isinstance(kind, Array):
        return types.Array(getattr(types, kind.dtype), kind.ndim, "C")
    if isinstance(kind, Children):
        return types.Array(numba_type(Child(kind.cls)), 1, "C")
    if isinstance(kind, Call):
        return CallType(kind)
    return _register_class(kind.cls) if isinstance(kind, Child) else _SCALARS[kind]


def _register_class(cls: Any) -> Any:
    own_type = type(f"{cls.__name__}Type", (StateType,), {"cls": cls})
    extending.register_model(own_type)(extending.models.OpaqueModel)
    for field in cls._layout.fields.values():
        numba_type(field.kind)
    for name, method in cls._layout.methods.items():
        extending.overload_method(own_type, name, jit_options=OPTIONS)(_choosing(method))
    for name, getter in cls._layout.results.items():
        extending.overload_attribute(own_type, name, jit_options=OPTIONS)(_choosing(getter))
    # numba tells some derived types apart by name alone, and two classes may share theirs.
    return own_type(f"{cls.__name__}#{next(_serials)}")


def register_functions() -> None:
    for function in marks.MARKED - _registered:
        extending.overload(function, jit_options=OPTIONS)(_choosing(function))
    _registered.update(marks.MARKED)


def _choosing(function: Callable[..., Any]) -> Callable[..., Any]:
    return functools.wraps(function)(lambda *args, **named: function)


@extending.infer_getattr
class _Fields(AttributeTemplate):
    key = StateType

    def generic_resolve(self, state_type: StateType, name: str) -> Any:
        field = state_type.cls._layout.fields.get(name)
        return numba_type(field.kind) if field else None


def _locate(state_type: StateType, name: str) -> tuple[Any, int]:
    field = state_type.cls._layout.fields[name]
    return numba_type(field.kind), getattr(state_type.cls, field.slot).offset


def make_array(context: Any, builder: Any, array_type: Any, data: Any, shape: list[Any]) -> Any:
    array, item_bytes = context.make_array(array_type)(context, builder), WORD(8)
    strides = [builder.mul(shape[-1], item_bytes), item_bytes][-array_type.ndim :]
    populate_array(array, builder.bitcast(data, array.data.type), shape, strides, item_bytes, None)
    return array._getvalue()


@extending.lower_getattr_generic(StateType)
def _get_field(context: Any, builder: Any, state_type: Any, struct: Any, name: str) -> Any:
    (field_type, offset), load = _locate(state_type, name), CPython(builder).load
    if isinstance(field_type, types.Array):
        shape = [load(struct, offset + 8 * (1 + axis), WORD) for axis in range(field_type.ndim)]
        return make_array(context, builder, field_type, load(struct, offset, POINTER), shape)
    if isinstance(field_type, CallType):
        return builder.gep(struct, [WORD(offset)])
    model = context.data_model_manager[field_type]
    return model.from_data(builder, load(struct, offset, model.get_data_type()))


@extending.lower_setattr_generic(StateType)
def _set_field(context: Any, builder: Any, sig: Any, args: Any, name: str) -> None:
    field = sig.args[0].cls._layout.fields[name]
    if field.is_link or field.is_setting:
        raise TypeError(f"{name} is fixed; compiled code may only change what it holds")
    field_type, offset = _locate(sig.args[0], name)
    value = context.cast(builder, args[1], sig.args[1], field_type)
    data = context.data_model_manager[field_type].as_data(builder, value)
    address = builder.gep(args[0], [WORD(offset)])
    builder.store(data, builder.bitcast(address, data.type.as_pointer()))


extending.register_model(CallType)(extending.models.OpaqueModel)


def _invoke(context: Any, builder: Any, call: Call, slot: Any, args: Any) -> tuple[Any, Any]:
    """Call a `Callable` field. Gives whether it raised, and what it returned."""
    python, returns = CPython(builder), numba_type(call.returns)
    address, target = python.load(slot, 0, POINTER), python.load(slot, 8, POINTER)
    failed = cgutils.alloca_once_value(builder, cgutils.false_bit)
    value = cgutils.alloca_once(builder, context.get_value_type(returns), zfill=True)
    with builder.if_else(cgutils.is_not_null(builder, address), likely=True) as (native, plain):
        with native:
            argument_types = [types.voidptr, *map(numba_type, call.arguments)]
            prototype = context.call_conv.get_function_type(returns, argument_types)
            function = builder.bitcast(address, prototype.as_pointer())
            function.args = [ir.Constant(argument, None) for argument in prototype.args]
            status, returned = context.call_conv.call_function(
                builder, function, returns, argument_types, [target, *args]
            )
            python.set_exception(status)
            builder.store(status.is_error, failed)
            builder.store(returned, value)
        with plain:
            formats = "".join({float: "d", int: "L"}[kind] for kind in call.arguments)
            returned = python.call(target, formats, *args)
            with builder.if_then(cgutils.is_not_null(builder, returned)):
                if call.returns is bool:
                    truth = python.api("PyObject_IsTrue", C_INT, returned)
                    builder.store(builder.icmp_signed(">", truth, C_INT(0)), value)
                elif call.returns is float:
                    builder.store(python.api("PyFloat_AsDouble", DOUBLE, returned), value)
                elif call.returns is int:
                    builder.store(python.api("PyLong_AsLongLong", WORD, returned), value)
                python.release(returned)
            raised = python.api("PyErr_Occurred", POINTER)
            builder.store(cgutils.is_not_null(builder, raised), failed)
    return builder.load(failed), builder.load(value)


@extending.lower_builtin(CallType, CallType, types.VarArg(types.Any))
def _call_field(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    failed, value = _invoke(context, builder, sig.args[0].call, args[0], args[1:])
    with builder.if_then(failed, likely=False):
        context.call_conv.return_exc(builder)
    return value


@extending.type_callable(marks.attempt)
def _type_attempt(context: Any) -> Any:
    return lambda step, on_error, arguments: types.boolean


@extending.lower_builtin(marks.attempt, CallType, CallType, types.BaseTuple)
def _attempt(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    python, call = CPython(builder), sig.args[0].call
    given = zip(cgutils.unpack_tuple(builder, args[2]), sig.args[2], call.arguments, strict=True)
    arguments = [context.cast(builder, v, actual, numba_type(kind)) for v, actual, kind in given]
    failed, value = _invoke(context, builder, call, args[0], arguments)
    with builder.if_then(failed, likely=False):
        parts = [cgutils.alloca_once_value(builder, NULL) for _ in range(3)]
        python.api("PyErr_Fetch", VOID, *parts)
        python.api("PyErr_NormalizeException", VOID, *parts)
        handled = python.call(python.load(args[1], 8, POINTER), "O", builder.load(parts[1]))
        for part in parts:
            python.release(builder.load(part))
        with builder.if_then(cgutils.is_null(builder, handled)):
            context.call_conv.return_exc(builder)
        python.release(handled)
    return builder.and_(value, builder.not_(failed))


@extending.type_callable(marks.on_stack)
def _type_on_stack(context: Any) -> Any:
    return lambda original: original


@extending.lower_builtin(marks.on_stack, StateType)
def _on_stack(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    size = ctypes.sizeof(sig.args[0].cls)
    words = cgutils.alloca_once(builder, ir.ArrayType(WORD, (size + 7) // 8))
    working_copy = builder.bitcast(words, POINTER)
    cgutils.raw_memcpy(builder, working_copy, args[0], WORD(size), 1)
    return working_copy


@extending.type_callable(marks.write_back)
def _type_write_back(context: Any) -> Any:
    return lambda original, working_copy: types.none


@extending.lower_builtin(marks.write_back, StateType, StateType)
def _write_back(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    cgutils.raw_memcpy(builder, args[0], args[1], WORD(ctypes.sizeof(sig.args[0].cls)), 1)
    return context.get_dummy_value()
