"""The options with which numba compiles every function."""

from typing import Any

from numba.core import compiler, compiler_machinery, typed_passes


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


class _Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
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
