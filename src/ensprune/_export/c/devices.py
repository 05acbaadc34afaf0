"""The microcontrollers that the small layout is written and measured for."""

from dataclasses import dataclass
from typing import NamedTuple

from ensprune._table import Table
from ensprune._utils.errors import unknown


@dataclass(frozen=True)
class Device:
    """One family of chips."""

    name: str
    title: str  # with its article
    has_fpu: bool = False
    # Its int has 16 bits, and its flash is read by instructions of its own.
    is_avr: bool = False
    most_flash: float = float("inf")  # that the code can address


DEFAULT = Device("cortex-m4", "a Cortex-M4", has_fpu=True)
DEVICES = {
    device.name: device
    for device in (
        DEFAULT,
        Device("cortex-m0", "a Cortex-M0"),
        Device("avr", "an AVR", is_avr=True, most_flash=32_767),  # avr-gcc's largest array
    )
}


def device_named(name: str) -> Device:
    if not isinstance(name, str) or name.lower() not in DEVICES:
        raise unknown("device", name, DEVICES)
    return DEVICES[name.lower()]


class Platform(NamedTuple):
    """What decides the form of the code, beside the model."""

    device: Device = DEFAULT
    takes_integers: bool = False  # It has an entry point for rows of integers too.

    @classmethod
    def of(cls, device: Device, sample: Table) -> "Platform":
        """Text counts as an integer, since it is passed as its code."""
        pairs = zip(sample.dtypes, sample.holds_text(), strict=True)
        return cls(device, all(dtype.kind in "biu" or is_text for dtype, is_text in pairs))
