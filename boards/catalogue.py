"""The boards by name."""

from hebbcore.spec.design import check_choice

from .family import Board
from .icebreaker import ICEBREAKER
from .ulx3s import ULX3S_25F, ULX3S_85F

BOARDS = {board.name: board for board in (ULX3S_85F, ULX3S_25F, ICEBREAKER)}
ALIASES = {"ecp5": ULX3S_85F.name, "ice40": ICEBREAKER.name}


def find_board(name: str) -> Board:
    check_choice("board", name, [*BOARDS, *ALIASES])
    return BOARDS[ALIASES.get(name, name)]
