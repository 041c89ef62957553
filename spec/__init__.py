"""What the golden model, the hardware and the driver agree on, declared once."""
