"""What the model is taught to write, and how its replies are read."""
