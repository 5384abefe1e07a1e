"""The live driver: every actor is a task with a mailbox, on asyncio or trio."""
