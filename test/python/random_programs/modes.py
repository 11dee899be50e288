"""What can be checked of a random program: its values, or its derivatives."""

from collections.abc import Callable
from dataclasses import dataclass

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
GRADIENTS = Mode(gradient_generate.generate, differences.predict, gradient_check.check_pipeline)
