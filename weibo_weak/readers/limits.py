"""How large an input may be. Each limit is above anything real; docs/sources.md states them."""

MESSAGE_BYTES = 1_000_000
LINE_BYTES = 16 << 20
NESTING = 100
EXPANSION = 500
# Below this size a file may expand by any factor.
EXPANSION_FLOOR = 128 << 20
# A workbook is the one container that is held in memory.
WORKBOOK_BYTES = 1 << 30
WORKBOOK_CELLS = 50_000_000
