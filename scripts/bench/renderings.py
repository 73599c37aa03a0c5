"""Videos of one moving object, with its true position in every frame."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter, gaussian_filter1d


@dataclass(frozen=True)
class Scene:
    shape: str
    path: str
    background: str
    noise: float  # of each pixel; the object's contrast is about 1
    side: int = 32  # of a frame, in pixels
    radius: float = 0.12  # of the object, in sides
    pace: float = 25.0  # frames in which the object turns by about a radian

    def __str__(self) -> str:
        return f"{self.shape}, {self.path}, {self.background}, noise {self.noise}, {self.side}²"


def render(scene: Scene, frames: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The frames as rows of pixels, and the object's centre in pixels."""
    random = np.random.default_rng(seed)
    path = PATHS[scene.path](np.arange(frames) / scene.pace, random)
    path = (path - path.min(axis=0)) / np.ptp(path, axis=0)
    centres = scene.side * (scene.radius + (1 - 2 * scene.radius) * path) - 0.5
    scenery = gaussian_filter(random.normal(size=(scene.side, scene.side)), scene.side / 16)
    scenery *= 0 if scene.background == "plain" else 0.2 / scenery.std()
    light = gaussian_filter1d(random.normal(size=frames), 10)
    light = 1 + light / light.std() * (0.1 if scene.background == "flicker" else 0)
    video = np.empty((frames, scene.side**2), np.float32)
    pixels, size = np.arange(scene.side), scene.radius * scene.side
    for start in range(0, frames, 500):
        some = slice(start, start + 500)
        across = (pixels[None, None, :] - centres[some, 0, None, None]).astype(np.float32) / size
        down = (pixels[None, :, None] - centres[some, 1, None, None]).astype(np.float32) / size
        cover = SHAPES[scene.shape](across, down, size)
        picture = (cover + (1 - cover) * scenery) * light[some, None, None]
        picture += scene.noise * random.standard_normal(picture.shape, np.float32)
        video[some] = picture.reshape(len(picture), -1)
    return video, centres


def _inside(depth, size):
    """Coverage of a pixel that lies `depth` radii inside an outline."""
    return np.clip(0.5 + depth * size, 0, 1)


SHAPES = {
    "blob": lambda x, y, size: np.exp(-(x**2 + y**2)),
    "disc": lambda x, y, size: _inside(1 - np.hypot(x, y), size),
    "square": lambda x, y, size: _inside(0.9 - np.maximum(abs(x), abs(y)), size),
    "ring": lambda x, y, size: _inside(0.25 - abs(np.hypot(x, y) - 0.8), size),
    "cross": lambda x, y, size: _inside(
        np.minimum(0.35 - np.minimum(abs(x), abs(y)), 1 - np.maximum(abs(x), abs(y))), size
    ),
    "triangle": lambda x, y, size: _inside(np.minimum(0.7 - y, 0.5 + y / 2 - 0.87 * abs(x)), size),
}


def _lissajous(time, random):
    return np.sin(
        time[:, None] * random.uniform([0.7, 1.05], [0.95, 1.4]) + random.uniform(0, 6, 2)
    )


def _drift(time, random):
    """Smoothed noise, which seldom visits the edges."""
    return gaussian_filter1d(random.normal(size=(len(time), 2)), 0.7 / time[1], axis=0)


def _billiard(time, random):
    """Straight lines and sudden bounces."""
    travelled = time[:, None] * random.uniform([0.2, 0.32], [0.28, 0.45]) + random.uniform(0, 2, 2)
    return abs(travelled % 2 - 1)


def _waypoints(time, random):
    """From one random place to the next, coming to rest at each, as a hand does."""
    leg, part = np.divmod(time / 2, 1)
    places = random.random((int(leg[-1]) + 2, 2))
    eased = (part**2 * (3 - 2 * part))[:, None]
    return (1 - eased) * places[leg.astype(int)] + eased * places[leg.astype(int) + 1]


def _rosette(time, random):
    slow, fast = random.uniform([0.35, -1.5], [0.5, -1.1])
    turns = np.exp(1j * slow * time) + 0.8 * np.exp(1j * fast * time)
    return np.column_stack([turns.real, turns.imag])


PATHS = {
    "lissajous": _lissajous,
    "drift": _drift,
    "billiard": _billiard,
    "waypoints": _waypoints,
    "rosette": _rosette,
}

# The tracker's defaults were chosen on these, with seeds below 100.
TUNING = [
    Scene("blob", "lissajous", "plain", 0.02),
    Scene("disc", "lissajous", "textured", 0.1, pace=15),
    Scene("square", "lissajous", "flicker", 0.05, radius=0.09, pace=40),
    Scene("blob", "drift", "textured", 0.1, pace=15),
    Scene("disc", "drift", "flicker", 0.02, radius=0.09),
    Scene("square", "drift", "plain", 0.2, radius=0.16, pace=40),
    Scene("blob", "billiard", "flicker", 0.05, radius=0.09, pace=15),
    Scene("disc", "billiard", "plain", 0.2),
    Scene("square", "billiard", "textured", 0.0, radius=0.16, pace=10),
]
HELD_OUT = [
    Scene("ring", "waypoints", "plain", 0.05, side=48, pace=15),
    Scene("cross", "waypoints", "textured", 0.1, side=40),
    Scene("triangle", "waypoints", "flicker", 0.03, side=64, radius=0.15, pace=20),
    Scene("ring", "rosette", "flicker", 0.1, side=40, radius=0.15),
    Scene("cross", "rosette", "plain", 0.15, side=48, pace=35),
    Scene("triangle", "rosette", "textured", 0.05, side=48, radius=0.1, pace=18),
    Scene("ring", "billiard", "textured", 0.03, side=40, pace=20),
    Scene("cross", "lissajous", "flicker", 0.05, side=48, pace=30),
    Scene("triangle", "drift", "plain", 0.1, side=40, pace=20),
]
