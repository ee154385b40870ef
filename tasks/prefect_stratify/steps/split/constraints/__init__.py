"""What decides a row's part before the draw: the history, pins, ties between rows, and time."""
