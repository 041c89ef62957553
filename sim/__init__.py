"""Simulation: cocotb benches and their runner, and the virtual board."""
