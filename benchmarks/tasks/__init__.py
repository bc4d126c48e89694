"""Small tasks for a coding assistant, each judged by a program. All but `humanevalfix` are model-written.

They are for trying a change on many kinds of work: tune on `tuning`, then see whether it holds on `held_out`.
Published figures come from the `report` set of `humanevalfix` alone. Do not read its tasks or runs while tuning.
"""
