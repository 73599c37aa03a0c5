"""The tasks by which every block gets a parcel from every block."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from dask.task_spec import List, Task, TaskRef

from dal.blocks import run
from dal.blocks.placement import home, places, seats

if TYPE_CHECKING:
    from dal.blocks.collection import Blocks


class Delivery(NamedTuple):
    graph: run.Graph
    sources: list[list[Any]]  # for each receiver, a key for each sender

    def parcels(self, receiver: int) -> Task:
        return Task(None, _addressed_to, receiver, List(*map(TaskRef, self.sources[receiver])))


@dataclass(frozen=True, eq=False)
class Inbox:
    """An argument of `Blocks.map`: block i gets each `outbox[i]` that is not None, in order.

    A task's result crosses the network whole. So outboxes that are `bulky`, enough to pay for more
    tasks, are cut into a bundle for each worker.
    """

    outboxes: "Blocks"
    bulky: bool = False

    def delivered_to(self, sizes: list[int]) -> Delivery:
        client, senders = run.current_client(), self.outboxes
        if not (client and self.bulky):
            return Delivery(senders.graph, [senders.keys] * len(sizes))
        workers, graph, sources = seats(client), dict(senders.graph), {}
        ends = [home(place, workers) for place in places(sizes)]
        starts = [home(place, workers) for place in places(senders.sizes)]
        for worker in set(ends):
            bundles = senders.map(_bundle, [i for i, end in enumerate(ends) if end == worker])
            graph.update(bundles.graph)
            choices = zip(starts, senders.keys, bundles.keys, strict=True)
            sources[worker] = [whole if at == worker else cut for at, whole, cut in choices]
        return Delivery(graph, [sources[worker] for worker in ends])


def _bundle(outbox: list[Any], receivers: list[int]) -> dict[int, Any]:
    return {receiver: outbox[receiver] for receiver in receivers}


def _addressed_to(index: int, outboxes: list[Any]) -> list[Any]:
    return [outbox[index] for outbox in outboxes if outbox[index] is not None]
