"""Boards, their chips' primitives, the planner, and the flow from design to bitstream."""
