"""Reading the trace-event JSON that Node writes."""
