"""What a board adds to a core: a framed byte link, its UART, and the replay memory."""
