"""A program, and the functions that differentiate it."""

from dataclasses import dataclass, replace

from random_programs.arrays import LAYOUTS
from random_programs.builder import quiet_numpy
from random_programs.gradients.differences import evaluate
from random_programs.program import Input, Program, make_scope

# Above the seeds of a program's own inputs.
_FIRST_TANGENT_SEED = 1000
_FIRST_COTANGENT_SEED = 2000


def _list_names(*groups):
    return ", ".join(x.name for group in groups for x in group)


@dataclass(frozen=True)
class GradientProgram(Program):
    # The names of float inputs that the derivatives treat as constants.
    held: tuple[str, ...] = ()

    @property
    def varied(self):
        return [x for x in self.inputs if x.dtype == "float64" and x.name not in self.held]

    @property
    def tangents(self):
        """Each has its input's layout, so that the copies in a broadcast one stay tied."""
        return [
            replace(x, name=f"d{x.name}", values="normal", seed=_FIRST_TANGENT_SEED + i)
            for i, x in enumerate(self.varied)
        ]

    def describe_cotangents(self, shapes):
        layouts = [*LAYOUTS, *["row-major"] * len(LAYOUTS)]
        layout = layouts[self.inputs[0].seed % len(layouts)]
        return [
            Input(f"u{i}", shape, "float64", "normal", layout, _FIRST_COTANGENT_SEED + i)
            for i, shape in enumerate(shapes)
        ]

    def write_derivatives(self):
        inputs, varied, tangents = map(_list_names, (self.inputs, self.varied, self.tangents))
        of_varied = f"lambda {varied}: f({inputs})" if varied != inputs else "f"
        lines = [
            self.write_function(),
            f"def jvp({inputs}, {tangents}):",
            f"    return tz.jvp({of_varied}, ({varied},), ({tangents},))",
            f"def vjp({inputs}, cotangents):",
            f"    results, pullback = tz.vjp({of_varied}, {varied})",
            "    return results, pullback(cotangents)",
        ]
        return "\n".join(lines)

    def define_derivatives(self, library):
        scope = make_scope(library)
        exec(self.write_derivatives(), scope)
        return scope["jvp"], scope["vjp"]

    def write_snippet(self, pipeline):
        with quiet_numpy():
            results = evaluate(self, [x.make() for x in self.inputs])
        cotangents = self.describe_cotangents(result.shape for result in results)
        options, inputs = self.write_jit_options(pipeline), _list_names(self.inputs)
        lines = [
            self.write_preamble(pipeline),
            self.write_derivatives(),
            *(f"{x.name} = {x.write()}" for x in (*self.inputs, *self.tangents, *cotangents)),
            f"jvp, vjp = tz.jit(jvp, {options}), tz.jit(vjp, {options})",
            self.write_call(pipeline, "jvp", f"{inputs}, {_list_names(self.tangents)}"),
            self.write_call(pipeline, "vjp", f"{inputs}, [{_list_names(cotangents)}]"),
        ]
        return "\n".join(lines)
