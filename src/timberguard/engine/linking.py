"""Compiling helpers only as part of the kernels that call them.

Numba optimises every function with all that it calls, and turns that into machine code. Deep in a call tree
the same work is done a dozen times, for code that never runs, which is half of the engine's compile time.
This overrides one private method of Numba's. A Numba without that method compiles as usual.
"""

from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkedOnly(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """Set the code aside for callers, and leave the optimiser none to keep."""
        self._shared_module = self._final_module.clone()
        for module, linkage in (
            (self._shared_module, Linkage.linkonce_odr),
            (self._final_module, Linkage.internal),
        ):
            for function in module.functions:
                if not function.is_declaration and function.linkage in (
                    Linkage.external,
                    Linkage.linkonce_odr,
                ):
                    function.linkage = linkage
        super()._optimize_final_module()


class HelperCompiler(Compiler):
    """For functions that Python never calls."""

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkedOnly(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)
