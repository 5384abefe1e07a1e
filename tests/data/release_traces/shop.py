"""A user's scenario, as it was when safepoint 0.1.0 wrote the traces beside it. Do not edit."""

import safepoint as sp


class Order(sp.Record, frozen=True):
    item: str
    price: float


class Sell(sp.Message, frozen=True):
    order: Order

    def rule(self, takings):
        return takings + self.order.price, takings


@sp.scenario
def shop(isolate, *, tasks: int = 2, broken: bool = False):
    """A pool, a queue of tasks, a rule of its own, notes, a choice and a collection."""
    pool, till = isolate.worker_pool(2), isolate.cell("till", 0)
    sold = isolate.variable("sold", (), atomic=True)

    @isolate.task
    async def sell(thread, number):
        thread.note("sold", before=await thread.send(Sell(till, Order("tea", number + 0.5))))

    @isolate.task
    async def restock(thread):
        pass

    @isolate.main
    async def main(thread):
        for number in range(2):
            await thread.post_worker_task(pool, sell, number)
        for _ in range(tasks):
            await thread.post_task(restock)
        await thread.write(sold, tuple(range(tasks)))
        await thread.allocate(fails=await thread.choose(2) == 1)
        async with thread.parked():
            await thread.drain(pool)
        assert not broken
        return len(await thread.read(sold))
