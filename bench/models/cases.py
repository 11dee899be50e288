"""What is raced, by whom, and what is recorded."""

from dataclasses import dataclass, field
from typing import NamedTuple

MODELS = {"shufflenet_v2_x1_0": "ShuffleNetV2", "resnet18": "ResNet-18"}
MODES = ("inference", "training")
FORMATS = ("contiguous", "channels_last")


class Case(NamedTuple):
    model: str
    mode: str
    batch: int
    side: int
    format: str

    @property
    def label(self) -> str:
        layout = ", channels-last" if self.format == "channels_last" else ""
        return f"{MODELS[self.model]} {self.mode}, batch {self.batch}{layout}"

    @property
    def stem(self) -> str:
        return "-".join(map(str, self))


class Contestant(NamedTuple):
    label: str
    backend: str | None = None
    # Takes the place of the case's.
    format: str | None = None
    # Lets Inductor treat the weights as constants, and so fold batch norm into convolutions.
    freezes: bool = False

    def enters(self, case: Case) -> bool:
        """False where it would repeat another contestant."""
        return self.format != case.format and not (self.freezes and case.mode == "training")


CONTESTANTS = {
    "eager": Contestant("Eager"),
    "channels_last": Contestant("Eager, channels-last", format="channels_last"),
    "inductor": Contestant("Inductor", "inductor"),
    "frozen": Contestant("Inductor, frozen", "inductor", freezes=True),
    # Shows how much of a compile is PyTorch's own.
    "aot_eager": Contestant("Tracing alone", "aot_eager"),
    "tazza": Contestant("Tazza", "tazza"),
}
USUAL_CONTESTANTS = ("eager", "channels_last", "inductor", "tazza")


@dataclass
class Record:
    """How one contestant did in one case."""

    # The median of each round.
    step_seconds: list[float] = field(default_factory=list)
    # The first step, if it compiled with empty caches.
    cold_seconds: float | None = None
    # The largest relative difference from eager's, for each kind of result.
    differences: dict[str, float] = field(default_factory=dict)
    version: str = ""
    fault: str | None = None


Results = dict[Case, dict[str, Record]]
