"""Builds Fashion-10M: Fashion-1M's shifts of each image, also mirrored and turned a little.

    python -m scripts.bench.large_pool

The rows are shuffled, so the first n of them are a pool of the same kind.
"""

from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
from scipy import ndimage
from threadpoolctl import threadpool_limits

from scripts.bench import pools

NAME, ROWS = "fashion-10m", 10_100_000  # the last hundredth is for appending
DEGREES = (-12, -6, 0, 6, 12)


def moved_pixels(shift: tuple[int, int], mirrored: bool, degrees: int) -> np.ndarray:
    """Image i is what becomes of an image in which only pixel i is lit."""
    images = np.eye(784, dtype=np.float32).reshape(-1, 28, 28)[:, :, :: -1 if mirrored else 1]
    turned = ndimage.rotate(images, degrees, axes=(1, 2), reshape=False, order=1)
    down, right = shift
    return np.pad(turned, ((0, 0), (2, 2), (2, 2)))[:, 2 + down :, 2 + right :][:, :28, :28]


def main() -> None:
    images, classes, project = pools.fashion_images()
    pixels, origin = images.reshape(-1, 784), project(np.zeros((1, 784), np.float32))
    variants = list(product(pools.SHIFTS, (False, True), DEGREES))
    places = np.random.default_rng(0).permutation(len(variants) * len(images))
    places = places.reshape(len(variants), -1)
    rows, truth = np.empty((ROWS, 128), np.float32), np.empty(ROWS, np.int8)

    def fill(variant: tuple, place: np.ndarray) -> None:
        projected = pixels @ (project(moved_pixels(*variant)) - origin) + origin
        kept = place < ROWS
        rows[place[kept]], truth[place[kept]] = projected[kept], classes[kept]

    with threadpool_limits(1), ThreadPoolExecutor(8) as threads:
        list(threads.map(fill, variants, places))
    np.save(pools.CACHE / f"{NAME}.truth.npy", truth)
    np.save(pools.features_path(NAME), rows)


if __name__ == "__main__":
    main()
