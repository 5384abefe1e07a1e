"""How a search asks for one compile job, whatever the jobs behind it are doing."""

from msgspec.structs import replace

from .jobs import ExecutedJob, JobQueues
from .message import Message


class TakeJobsUpTo(Message, frozen=True):
    """Take this job and those before it, if it has finished and may be finalised."""

    number: int

    def rule(self, value: JobQueues) -> tuple[JobQueues, tuple[ExecutedJob, ...]]:
        numbers = [job.number for job in value.output] if value.finalize else []
        count = numbers.index(self.number) + 1 if self.number in numbers else 0
        return replace(value, output=value.output[count:]), value.output[:count]
