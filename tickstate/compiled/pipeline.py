"""The options with which numba compiles every function."""

from typing import Any

from numba.core import codegen, compiler, compiler_machinery, typed_passes


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _InferTypes(typed_passes.NopythonTypeInference):
    """Lets a method return a field's array.

    Without reference counting numba forbids that, for fear that the memory is gone; a field's
    memory lives as long as its object.
    """

    _name = "tickstate_infer_types"

    def run_pass(self, state: Any) -> Any:
        uncounted = state.targetctx
        state.targetctx = uncounted.subtarget(enable_nrt=True)
        try:
            return super().run_pass(state)
        finally:
            state.targetctx = uncounted


class _ForLinking(codegen.JITCodeLibrary):
    """Code that only ever runs as part of a kernel.

    numba would optimise it and generate machine code again at each level of callers. Once, for the
    whole kernel, is enough.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


def _no_executable(*_: Any) -> Any:
    """numba files each compiled function under a distinct built-in, which nothing here calls."""
    return object().__sizeof__


class _Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        context = self.state.targetctx
        self.state.library = _ForLinking(context.codegen(), self.state.func_id.func_qualname)
        self.state.targetctx = context.subtarget(get_executable=_no_executable)
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [
            (_InferTypes if step is typed_passes.NopythonTypeInference else step, description)
            for step, description in manager.passes
        ]
        manager.finalize()
        return [manager]


OPTIONS = {
    "pipeline_class": _Pipeline,
    "error_model": "numpy",
    "boundscheck": True,
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "forceinline": True,
}
