"""The columns that change-detection models share."""

from bnp.io.schema import Column

_SAME = ("same", "no change", "no-change", "no_change", "nochange", "unchanged")
_CHANGED = ("change", "changed", "different", "diff")

SET_SIZE = Column("set_size", "the number of items to remember", "integer", minimum=1)
CHANGE = Column.binary("change", "whether an item changed", _SAME, _CHANGED)
RESPONSE = Column.binary("response", 'whether the answer was "change"', _SAME, _CHANGED)
