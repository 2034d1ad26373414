"""Compiles a method together with the entry point through which CPython calls it.

The entry point takes only exact types, which costs a few comparisons. Anything else goes through
`arguments`, which converts it or names the mistake, and then comes back here.
"""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from tickstate.compiled import lowering
from tickstate.compiled.cpython import C_INT, DOUBLE, NULL, POINTER, VOID, WORD, CPython
from tickstate.compiled.kernels import SYMBOL, Convention
from tickstate.compiled.kinds import Array, Child, Kind, signature_of
from tickstate.compiled.pipeline import OPTIONS

# Offsets within CPython's and numpy's objects.
_BODY = object.__basicsize__
_TYPE = _BODY - 8
_TUPLE_ITEMS = tuple.__basicsize__
_ARRAY_NDIM, _ARRAY_SHAPE, _ARRAY_DTYPE, _ARRAY_FLAGS = (_BODY + 8 * i for i in (1, 2, 5, 6))
_CONTIGUOUS_AND_ALIGNED = 0x1 | 0x100
# A list or tuple up to this long is copied to the stack; a longer one goes through numpy.
_SHORT_LIST = 64

_context = cpu_target.target_context


def compile_kernel(owner: type, function: Callable[..., Any], convention: Convention) -> bytes:
    """An object file whose one function, `SYMBOL`, calls `function` on an `owner`."""
    with global_compiler_lock:
        entry = _Entry(owner, function)
        {"method": entry.method, "getter": entry.getter, "native": entry.native}[convention]()
        library = _context.codegen().create_library(function.__name__)
        library.enable_object_caching()
        library.add_ir_module(entry.module)
        library.add_linking_library(entry.compiled.library)
        library.finalize()
        return bytes(library._get_compiled_object())


class _Entry:
    def __init__(self, owner: type, function: Callable[..., Any]) -> None:
        self.name, self.signature = function.__name__, signature_of(function)
        kinds = Child(owner), *self.signature.arguments.values()
        self.argument_types = tuple(map(lowering.numba_type, kinds))
        self.return_type = lowering.numba_type(self.signature.returns)
        lowering.register_functions()
        dispatcher = numba.njit(self.return_type(*self.argument_types), **OPTIONS)(function)
        self.compiled = dispatcher.overloads[self.argument_types]
        self.module = _context.create_module(self.name)
        self.callee = _context.declare_function(self.module, self.compiled.fndesc)

    def native(self) -> None:
        arguments = self._begin(self.callee.function_type)
        self.builder.ret(self.builder.call(self.callee, arguments))

    def getter(self) -> None:
        instance, _ = self._begin(ir.FunctionType(POINTER, [POINTER, POINTER]))
        self._convert_on_refusal(instance, POINTER.as_pointer()(None), WORD(0), NULL)
        self._call([self._struct(instance)])

    def method(self) -> None:
        prototype = ir.FunctionType(POINTER, [POINTER, POINTER.as_pointer(), WORD, POINTER])
        instance, args, positional, keywords = self._begin(prototype)
        builder, signature = self.builder, self.signature
        self._convert_on_refusal(instance, args, positional, keywords)
        given = self._count_arguments(positional, keywords)
        self._require(builder.icmp_signed("<=", given, WORD(len(signature.arguments))))
        values = [self._struct(instance)]
        for i, (name, kind) in enumerate(signature.arguments.items()):
            is_given = builder.icmp_signed(">", given, WORD(i))
            value = cgutils.alloca_once(
                builder, _context.get_value_type(self.argument_types[i + 1])
            )
            if name in signature.defaults:
                builder.store(value.type.pointee(signature.defaults[name]), value)
            else:
                self._require(is_given)
            with builder.if_then(is_given):
                builder.store(self._unbox(kind, builder.load(builder.gep(args, [WORD(i)]))), value)
            values.append(builder.load(value))
        self._call(values)

    def _begin(self, prototype: Any) -> Any:
        function = ir.Function(self.module, prototype, SYMBOL)
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.python = CPython(self.builder)
        return function.args

    def _convert_on_refusal(self, instance: Any, *vectorcall: Any) -> None:
        builder, python = self.builder, self.python
        self.refused = builder.append_basic_block()
        with builder.goto_block(self.refused):
            converting = python.call(
                python.named("converting"), "Os", instance, python.text(self.name)
            )
            with builder.if_then(cgutils.is_null(builder, converting)):
                builder.ret(NULL)
            returned = python.api("PyObject_Vectorcall", POINTER, converting, *vectorcall)
            python.release(converting)
            builder.ret(returned)

    def _require(self, condition: Any) -> None:
        accepted = self.builder.append_basic_block()
        self.builder.cbranch(condition, accepted, self.refused).set_weights([1000, 1])
        self.builder.position_at_end(accepted)

    def _struct(self, instance: Any) -> Any:
        struct = self.python.load(instance, _BODY, POINTER)
        is_complete = self.python.load(struct, 0, ir.IntType(8))
        self._require(cgutils.is_true(self.builder, is_complete))
        return struct

    def _count_arguments(self, positional: Any, keywords: Any) -> Any:
        """Keywords in the declared order lie just where positional arguments would."""
        builder, python = self.builder, self.python
        total = cgutils.alloca_once_value(builder, positional)
        with builder.if_then(cgutils.is_not_null(builder, keywords), likely=False):
            count = python.load(keywords, _BODY, WORD)
            builder.store(builder.add(positional, count), total)
            for i, name in enumerate(self.signature.arguments):
                index = builder.sub(WORD(i), positional)
                with builder.if_then(builder.icmp_unsigned("<", index, count)):
                    item = builder.gep(keywords, [builder.mul(index, WORD(8))])
                    keyword = python.load(item, _TUPLE_ITEMS, POINTER)
                    compare = "PyUnicode_CompareWithASCIIString"
                    differs = python.api(compare, C_INT, keyword, python.text(name))
                    self._require(cgutils.is_false(builder, differs))
        return builder.load(total)

    def _unbox(self, kind: Kind, argument: Any) -> Any:
        builder, python = self.builder, self.python
        if kind is bool:
            is_true = python.is_named(argument, "True", "numpy_True", "1")
            is_false = python.is_named(argument, "False", "numpy_False", "0")
            self._require(builder.or_(is_true, is_false))
            return is_true
        its_type = python.load(argument, _TYPE, POINTER)
        if kind == Array("float64", 1):
            return self._unbox_vector(kind, argument, its_type)
        if isinstance(kind, Array):
            self._require(python.is_named(its_type, "ndarray"))
            return self._unbox_array(kind, argument)
        if kind is int:
            return self._unbox_int(argument, its_type)
        if kind is not float:
            raise TypeError(f"Python cannot pass {kind} to the compiled method {self.name}")
        value = cgutils.alloca_once(builder, DOUBLE)
        is_float = python.is_named(its_type, "float", "numpy_float")
        with builder.if_else(is_float, likely=True) as (real, whole):
            with real:
                builder.store(python.load(argument, _BODY, DOUBLE), value)
            with whole:
                builder.store(builder.sitofp(self._unbox_int(argument, its_type), DOUBLE), value)
        return builder.load(value)

    def _unbox_int(self, argument: Any, its_type: Any) -> Any:
        self._require(self.python.is_named(its_type, "int"))
        overflow = cgutils.alloca_once(self.builder, C_INT)
        value = self.python.api("PyLong_AsLongLongAndOverflow", WORD, argument, overflow)
        self._require(cgutils.is_false(self.builder, self.builder.load(overflow)))
        return value

    def _unbox_vector(self, kind: Any, argument: Any, its_type: Any) -> Any:
        """An array as it is; a short list, a tuple or one number through the stack."""
        builder, python, array_type = self.builder, self.python, lowering.numba_type(kind)
        vector = cgutils.alloca_once(builder, _context.get_value_type(array_type))
        with builder.if_else(python.is_named(its_type, "ndarray")) as (array, other):
            with array:
                builder.store(self._unbox_array(kind, argument), vector)
            with other:
                items, count = self._items(argument, its_type)
                self._require(builder.icmp_signed("<=", count, WORD(_SHORT_LIST)))
                data = cgutils.alloca_once(builder, DOUBLE, size=_SHORT_LIST)
                with cgutils.for_range(builder, count) as loop:
                    number = self._unbox(float, builder.load(builder.gep(items, [loop.index])))
                    builder.store(number, builder.gep(data, [loop.index]))
                copied = lowering.make_array(_context, builder, array_type, data, [count])
                builder.store(copied, vector)
        return builder.load(vector)

    def _items(self, argument: Any, its_type: Any) -> tuple[Any, Any]:
        """Where a list's or tuple's items lie, and how many. Anything else is its own one item."""
        builder, python = self.builder, self.python
        items = cgutils.alloca_once_value(builder, cgutils.alloca_once_value(builder, argument))
        count = cgutils.alloca_once_value(builder, WORD(1))
        with builder.if_then(python.is_named(its_type, "list")):
            builder.store(python.load(argument, _BODY + 8, POINTER.as_pointer()), items)
        with builder.if_then(python.is_named(its_type, "tuple")):
            first = builder.gep(argument, [WORD(_TUPLE_ITEMS)])
            builder.store(builder.bitcast(first, POINTER.as_pointer()), items)
        with builder.if_then(python.is_named(its_type, "list", "tuple")):
            builder.store(python.load(argument, _BODY, WORD), count)
        return builder.load(items), builder.load(count)

    def _unbox_array(self, kind: Array, array: Any) -> Any:
        builder, load = self.builder, self.python.load
        wanted = C_INT(_CONTIGUOUS_AND_ALIGNED)
        flags = builder.and_(load(array, _ARRAY_FLAGS, C_INT), wanted)
        self._require(builder.icmp_signed("==", flags, wanted))
        self._require(builder.icmp_signed("==", load(array, _ARRAY_NDIM, C_INT), C_INT(kind.ndim)))
        self._require(self.python.is_named(load(array, _ARRAY_DTYPE, POINTER), kind.dtype))
        sizes = load(array, _ARRAY_SHAPE, POINTER)
        shape = [load(sizes, 8 * axis, WORD) for axis in range(kind.ndim)]
        data = load(array, _BODY, POINTER)
        return lowering.make_array(_context, builder, lowering.numba_type(kind), data, shape)

    def _call(self, values: list[Any]) -> None:
        status, returned = _context.call_conv.call_function(
            self.builder, self.callee, self.return_type, self.argument_types, values
        )
        with self.builder.if_then(status.is_error, likely=False):
            self.python.set_exception(status)
            self.builder.ret(NULL)
        self.builder.ret(self._box(self.signature.returns, returned))

    def _box(self, kind: Kind, value: Any) -> Any:
        builder, python = self.builder, self.python
        if kind is float:
            return python.api("PyFloat_FromDouble", POINTER, value)
        if kind is int:
            return python.api("PyLong_FromLongLong", POINTER, value)
        if isinstance(kind, Array):
            array = _context.make_array(self.return_type)(_context, builder, value)
            shape = cgutils.unpack_tuple(builder, array.shape)
            formats = "(LL)O" if kind.ndim == 2 else "LO"
            copied = python.call(python.named("empty"), formats, *shape, python.named(kind.dtype))
            with builder.if_then(cgutils.is_not_null(builder, copied), likely=True):
                data = python.load(copied, _BODY, POINTER)
                cgutils.raw_memcpy(builder, data, array.data, array.nitems, 8)
            return copied
        if kind is None:
            constant = python.named("None")
        elif kind is bool:
            constant = builder.select(value, python.named("True"), python.named("False"))
        else:
            raise TypeError(f"the compiled method {self.name} cannot return {kind} to Python")
        python.api("Py_IncRef", VOID, constant)
        return constant
