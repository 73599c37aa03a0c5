"""Mail that is too large for memory: a file for each sender, of which receivers read a range.

No task holds more than its own share, and nothing passes from worker to worker.
"""

from functools import partial
from itertools import pairwise

import google_crc32c
import numpy as np
import pyarrow as pa

from dal.blocks import Blocks, Parcel
from dal.errors import DamagedError
from dal.store.folder import Folder


class StoredMail:
    def __init__(self, folder: Folder, outboxes: Blocks) -> None:
        self._read, self._sizes = partial(_read, folder), outboxes.sizes
        senders = outboxes.each(range(len(outboxes)))
        # For each sender and receiver: the sender, the parcel's start and stop, and its checksum.
        self._places = np.array(outboxes.map(_write, senders, folder).compute())

    def inbox(self) -> Blocks:
        places = list(self._places.swapaxes(0, 1))
        return Blocks.load(self._read, places, [1] * len(places))

    def delivered(self, receivers: Blocks) -> Blocks:
        return self.inbox()

    def to(self, receiver: int) -> Blocks:
        return Blocks.load(self._read, list(self._places[:, [receiver]]), self._sizes).field(0)

    def persist(self) -> "StoredMail":
        return self


def _write(outbox: list[Parcel | None], sender: int, folder: Folder) -> np.ndarray:
    parcels = [[_tensor(array) for array in parcel or ()] for parcel in outbox]
    size = sum(pa.ipc.get_tensor_size(tensor) for parcel in parcels for tensor in parcel)
    data, edges = np.empty(size, np.uint8), [0]
    with pa.FixedSizeBufferWriter(pa.py_buffer(data)) as sink:
        for parcel in parcels:
            for tensor in parcel:
                pa.ipc.write_tensor(tensor, sink)
            edges.append(sink.tell())
    folder.put(str(sender), data.data)
    return np.array([(sender, a, b, google_crc32c.value(data[a:b])) for a, b in pairwise(edges)])


def _tensor(array: np.ndarray) -> pa.Tensor:
    return pa.Tensor.from_numpy(np.ascontiguousarray(array))


def _read(folder: Folder, places: np.ndarray) -> list[Parcel]:
    filled = [place for place in places.tolist() if place[2] > place[1]]
    return folder.files.each(partial(_parcel, folder), filled)


def _parcel(folder: Folder, place: list[int]) -> Parcel:
    sender, start, stop, checksum = place
    path = (folder / str(sender)).path
    (data,) = folder.files.get_ranges(path, [(start, stop)])
    if google_crc32c.value(data) != checksum:
        raise DamagedError(path, "its checksum does not match")
    source, arrays = pa.BufferReader(data), []
    while source.tell() < len(data):
        arrays.append(pa.ipc.read_tensor(source).to_numpy())
    return tuple(arrays)
