import pytest
from hardware.boards import FIRMWARE, emulated_board, farthest, make, needs, run

import twinlift

# With `-icount shift=3` an instruction takes 8 ns, and qemu clocks this board's timer at 168 MHz.
TICKS_AN_INSTRUCTION = 8e-9 * 168e6


def firmware(folder):
    needs("arm-none-eabi-gcc")
    make(FIRMWARE, f"CONTROLLER={folder}")
    return folder / "firmware.elf"


@pytest.mark.parametrize(
    ("name", "seconds"), [("bicopter", 20), ("tiltrotor", 2), ("flapper", 0.1)]
)
def test_the_emulated_board_flies_as_the_simulation_does(exported, name, seconds):
    """The bicopter flies its whole mission. An overflow of the stack would silence the board."""
    scenario = twinlift.load(name, {"run.duration": seconds})
    with emulated_board(firmware(exported(name, "float32")), "-icount", "shift=3") as url:
        flight = twinlift.hil(scenario, url, timeout=30)
    assert flight.summary["outcome"] == "completed"
    distance = farthest(flight, twinlift.simulate(scenario))
    instructions = flight.summary["link"]["board_step_ticks"] / TICKS_AN_INSTRUCTION
    print(f"{name}: {distance:.1e} m from the simulation, {instructions:.0f} instructions a step")
    assert distance < 0.05
    assert 100 < instructions < 50_000


@pytest.mark.parametrize("name", ["bicopter", "tiltrotor", "flapper"])
def test_the_firmware_is_small_and_has_neither_heap_nor_double_arithmetic(exported, name):
    image = firmware(exported(name, "float32"))
    text, data, bss = map(int, run("arm-none-eabi-size", image).splitlines()[1].split()[:3])
    print(f"{name}: {text + data} bytes of flash, {data + bss} of RAM with the stack")
    assert text + data < 64_000 and data + bss < 8_000
    symbols = run("arm-none-eabi-nm", image)
    assert "controller_step" in symbols and "__aeabi_d" not in symbols and "alloc" not in symbols
