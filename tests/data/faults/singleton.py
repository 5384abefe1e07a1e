import safepoint as sp


class Singleton(type):
    _instances = {}  # noqa: RUF012

    def __call__(cls):
        if cls not in cls._instances:
            cls._instances[cls] = super().__call__()
        return cls._instances[cls]


class Stats(metaclass=Singleton):
    failures = 0


@sp.scenario
def scn(isolate):
    Stats().failures = 0

    @isolate.background
    async def worker(thread):
        if await thread.choose(20) == 13:
            Stats().failures += 1

    @isolate.main
    async def main(thread):
        await thread.join(worker)
        assert Stats().failures == 0
