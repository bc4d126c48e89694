"""The small program that stands between agent-cli and each command.

It starts before every command, as a package of its own. So it imports next to nothing: nothing from
agent-cli, and not `contextlib`, `dataclasses`, `enum`, `re` or `typing`, which would each add
milliseconds.
"""
