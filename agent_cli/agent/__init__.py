"""The agent. Read from the outside in: session, turn, loop, step, batch, calls."""
