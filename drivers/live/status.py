"""Where a thread's message is."""

from typing import Final

# In a mailbox.
SENT: Final = "sent"
ANSWERED: Final = "answered"
# Its rule said "not yet".
BLOCKED: Final = "blocked"
# A wait with a timeout that has been neither signalled nor timed out.
TIMED: Final = "timed"
# Kept back by the test.
HELD: Final = "held"
# Its rule raised.
FAILED: Final = "failed"
