"""From predictions that are known to be wrong, back to the training rows that caused them."""

from timberguard.tracing.run import trace, trace_dataset

__all__ = ["trace", "trace_dataset"]
