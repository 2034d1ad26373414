"""Emits calls to CPython's C API."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

POINTER = cgutils.voidptr_t
WORD = ir.IntType(64)
C_INT = ir.IntType(32)
DOUBLE = ir.DoubleType()
VOID = ir.VoidType()
NULL = POINTER(None)


class CPython:
    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def api(self, name: str, returns: Any, *args: Any) -> Any:
        prototype = ir.FunctionType(returns, [arg.type for arg in args])
        function = cgutils.get_or_insert_function(self.builder.module, prototype, name)
        return self.builder.call(function, args)

    def named(self, name: str) -> Any:
        """An object that `kernels` registered with the linker."""
        module, symbol = self.builder.module, f"tickstate_{name}"
        if symbol not in module.globals:
            # Weak, so that the optimiser assumes nothing about where it lies.
            ir.GlobalVariable(module, ir.IntType(8), symbol).linkage = "extern_weak"
        return module.globals[symbol]

    def text(self, text: str) -> Any:
        constant = cgutils.make_bytearray(text.encode() + b"\0")
        name = self.builder.module.get_unique_name("text")
        return cgutils.global_constant(self.builder.module, name, constant).bitcast(POINTER)

    def call(self, function: Any, formats: str, *args: Any) -> Any:
        prototype = ir.FunctionType(POINTER, [POINTER, POINTER], var_arg=True)
        module = self.builder.module
        caller = cgutils.get_or_insert_function(module, prototype, "PyObject_CallFunction")
        return self.builder.call(caller, [function, self.text(f"({formats})"), *args])

    def load(self, base: Any, offset: int, of_type: Any) -> Any:
        address = self.builder.gep(base, [WORD(offset)])
        return self.builder.load(self.builder.bitcast(address, of_type.as_pointer()))

    def is_named(self, pointer: Any, *names: str) -> Any:
        matches = cgutils.false_bit
        for name in names:
            same = self.builder.icmp_unsigned("==", pointer, self.named(name))
            matches = self.builder.or_(matches, same)
        return matches

    def release(self, pointer: Any) -> None:
        self.api("Py_DecRef", VOID, pointer)

    def set_exception(self, status: Any) -> None:
        """Turn a failed native call into the current Python exception."""
        with self.builder.if_then(status.is_user_exc):
            stored = self.builder.load(status.excinfoptr)
            data, size = (self.builder.extract_value(stored, i) for i in (0, 1))
            size = self.builder.sext(size, WORD)
            pickled = self.api("PyBytes_FromStringAndSize", POINTER, data, size)
            self.call(self.named("raise"), "N", pickled)
