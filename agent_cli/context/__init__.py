"""What the model is shown: history, project notes, skills and their budgets."""
