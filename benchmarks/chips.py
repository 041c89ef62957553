"""Full boards: the clock from place and route, and the cycles from simulating the same fold."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hebbcore import Design, Settings
from hebbcore.boards import flow
from hebbcore.boards.catalogue import BOARDS, find_board
from hebbcore.boards.family import Board
from hebbcore.boards.planner import Plan, plan
from hebbcore.hdl.core import Core
from hebbcore.sim.runner import simulate
from hebbcore.sim.script import Script
from hebbcore.spec.network import weight_count
from hebbcore.spec.rules import RULES

FULL = {
    "icebreaker": [(60, 27)],
    "ulx3s-25f": [(60, 27), (8, 8), (4, 4)],
    "ulx3s-85f": [(60, 27), (784, 32)],
}
EVERY_RULE = {"icebreaker": (16, 4), "ulx3s-85f": (60, 27)}
PRINCIPAL = [name for name, rule in RULES.items() if rule.principal]
STAGED = {
    "icebreaker": [(name, 4) for name in ("whiten", "silva-almeida", "infomax", "acy")],
    "ulx3s-85f": [*((name, 4) for name, rule in RULES.items() if rule.whitens), ("ica", 32)],
}


def simulated_cycles(chosen: Plan) -> float:
    design, script = chosen.design, Script(chosen.design)
    script.configure(Settings(screen=False))
    script.stream(np.random.default_rng(0).integers(-100_000, 100_000, (12, design.inputs)), stalls=0)
    result = simulate(Core(design, chosen.timing.fold.fabric), script)
    if result.mismatch or not result.cycles_per_sample:
        raise SystemExit(f"{design}: {result.mismatch}")
    return result.cycles_per_sample


def plans(board: Board) -> Iterator[tuple[str, Plan]]:
    suited = Design("gha", 60, 27) if board.resources.multipliers else Design("gha", 16, 8)
    yield from ((link.name, plan(suited, board, link=link.name)) for link in board.links)
    for inputs, components in FULL.get(board.name, []):
        yield from (("full", plan(Design(rule, inputs, components), board, fill=True)) for rule in ("gha", "tied"))
    if size := EVERY_RULE.get(board.name):
        yield from (("default", plan(Design(rule, *size), board)) for rule in PRINCIPAL)
    for rule, count in STAGED.get(board.name, []):
        yield "default", plan(Design(rule, count, count), board)
    if board.name == "ulx3s-85f":
        yield "default", plan(Design("autoencoder", 66, 2), board)


def main(boards: list[str]) -> None:
    for board in map(find_board, boards or BOARDS):
        for kind, chosen in plans(board):
            design = chosen.design
            folder = f"build/bench/{board.name}-{kind}-{design.rule}-{design.inputs}x{design.components}"
            report, cycles = flow.build(chosen, Path(folder)), simulated_cycles(chosen)
            rate = report["clock_hz"] / cycles
            print(
                f"{board.name} {design}, {kind}: {report['pes']} x {report['lanes']} lanes, {cycles:g} cycles, "
                f"{report['clock_hz'] / 1e6:g} MHz (fmax {report['fmax_hz'] / 1e6:.1f}, seed {report['seed']}), "
                f"{rate:,.0f} samples/s, {rate * weight_count(design) / 1e9:.3f} G updates/s; "
                f"{report['luts']} LUTs (planned {report['planned_luts']}), {report['multipliers']} multipliers, "
                f"{report['block_rams']} RAMs (planned {chosen.resources.block_rams}); "
                f"replay {report['replay_rows']} rows; link {report['link_samples_per_second']:,.0f} samples/s",
                flush=True,
            )
