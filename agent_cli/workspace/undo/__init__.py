"""The journal that makes changes undoable."""
