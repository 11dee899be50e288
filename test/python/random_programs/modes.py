"""What can be checked of a random program: its values, or its derivatives."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from random_programs import check, generate
from random_programs.gradients import check as gradient_check
from random_programs.gradients import differences
from random_programs.gradients import generate as gradient_generate


@dataclass(frozen=True)
class Mode:
    generate: Callable
    predict: Callable
    check_pipeline: Callable


VALUES = Mode(generate.generate, check.predict, check.check_pipeline)
# Enough to fill a GPU, where reductions and scans are then split over blocks.
LARGE_VALUES = replace(VALUES, generate=partial(generate.generate, large_share=1, most_bits=21.5))
GRADIENTS = Mode(gradient_generate.generate, differences.predict, gradient_check.check_pipeline)
