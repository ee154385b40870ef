"""A pandas, pyarrow, polars or Hugging Face table in memory."""

from .common.frame_source import FrameSource

open_source = FrameSource
