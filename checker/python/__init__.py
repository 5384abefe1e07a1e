"""All that looks inside Python objects, to show that threads share nothing but messages."""
