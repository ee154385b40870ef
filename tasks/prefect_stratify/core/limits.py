"""What the product refuses. docs/promises.md states the same figures."""

PARTS = 250  # a row's part takes one byte
BINS = 10_000
COLUMNS = 50_000
ROWS = 2_000_000_000  # a row's position takes four bytes
COUNT_CELLS = 100_000_000  # strata × parts
RECORD_BYTES = 64 << 20  # one row of a text file, and so one cell
WORKBOOK_BYTES = 1 << 30  # unpacked
WORKBOOK_CELLS = 50_000_000
