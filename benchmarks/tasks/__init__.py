"""Small tasks for a coding assistant, each judged by a program. All but `humanevalfix` are model-written.

Tune on `tuning` only. `held_out` has the same mix and is for reported figures: do not read it, or its runs, while
working on the prompt or the tools.
"""
