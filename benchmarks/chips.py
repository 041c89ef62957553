"""Full boards: the clock from place and route, and the cycles from simulating the same fold."""

from pathlib import Path

import numpy as np

from hebbcore import Design, Settings
from hebbcore.boards import flow
from hebbcore.boards.catalogue import find_board
from hebbcore.boards.planner import Plan, plan
from hebbcore.hdl.core import Core
from hebbcore.sim.runner import simulate
from hebbcore.sim.script import Script

SIZES = {
    "icebreaker": [(60, 27), (8, 8)],
    "ulx3s-25f": [(60, 27), (8, 8), (4, 4)],
    "ulx3s-85f": [(60, 27), (784, 32)],
}


def simulated_cycles(chosen: Plan) -> float:
    design, script = chosen.design, Script(chosen.design)
    script.configure(Settings(screen=False))
    script.stream(np.random.default_rng(0).integers(-100_000, 100_000, (12, design.inputs)), stalls=0)
    result = simulate(Core(design, chosen.timing.fold.fabric), script)
    if result.mismatch or not result.cycles_per_sample:
        raise SystemExit(f"{design}: {result.mismatch}")
    return result.cycles_per_sample


def main(boards: list[str]) -> None:
    for board in map(find_board, boards or SIZES):
        for inputs, components in SIZES[board.name]:
            for rule in ("gha", "tied"):
                chosen = plan(Design(rule, inputs, components), board, fill=True)
                report = flow.build(chosen, Path(f"build/bench/{board.name}-{rule}-{inputs}x{components}"))
                cycles = simulated_cycles(chosen)
                rate = report["clock_hz"] / cycles
                print(
                    f"{board.name} {chosen.design}: {report['pes']} x {report['lanes']} lanes, {cycles:g} cycles, "
                    f"{report['clock_hz'] / 1e6:g} MHz (fmax {report['fmax_hz'] / 1e6:.1f}, seed {report['seed']}), "
                    f"{rate:,.0f} samples/s, {rate * inputs * components / 1e9:.3f} G updates/s; "
                    f"{report['luts']} LUTs (planned {report['planned_luts']}), {report['multipliers']} multipliers, "
                    f"{report['block_rams']} RAMs (planned {chosen.resources.block_rams}); "
                    f"replay {report['replay_rows']} rows; link {report['link_samples_per_second']:,.0f} samples/s",
                    flush=True,
                )
