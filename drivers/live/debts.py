"""A thread's debts: the messages that would give back what it holds. The traits say which."""

from ...protocol.message import Message, Messages
from ...protocol.values import Value


def account(debts: Messages, message: Message, reply: Value) -> Messages:
    """The debts after a message has been answered."""
    if incurred := message.undo(reply):
        return debts + incurred
    return debts and without(debts, message.repays())


def without(debts: Messages, paid: Message) -> Messages:
    if paid not in debts:
        return debts
    newest = len(debts) - 1 - debts[::-1].index(paid)
    return debts[:newest] + debts[newest + 1 :]


def surplus(debts: Messages, kept: Messages) -> Messages:
    """What is in `debts` and not in `kept`, newest first."""
    extra = debts[::-1]
    for debt in kept:
        extra = without(extra, debt)
    return extra
