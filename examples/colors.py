"""Reduce the photographs that come with scikit-image to one palette of 64 colors.

Saves the first photograph before and after quantization to the path argument (default: demo.png).
"""

import sys
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from skimage import data

import fastclust as fc


def main(output_path: str = "demo.png") -> None:
    photos = [data.astronaut(), data.chelsea(), data.coffee(), data.rocket()]
    pixels = np.concatenate([photo.reshape(-1, 3) for photo in photos])
    print("Loading the kernels (the first run compiles them)...", flush=True)
    fc.kmeans(pixels, 64, max_iter=2, rng=0)

    start = time.perf_counter()
    result = fc.kmeans(pixels, 64, max_iter=1000, rng=0)
    seconds = time.perf_counter() - start

    print(f"{len(pixels):,} pixels to 64 colors in {seconds:.2f} s")
    print(
        f"Iterations: {result.n_iter} ({'converged' if result.converged else 'reached max_iter'})"
    )
    print(f"Inertia (sum of squared distances): {result.inertia:,.0f}")
    print(f"RMS error of a channel: {np.sqrt(result.inertia / pixels.size):.2f} of 255")

    palette, photo = result.centers.round().astype(np.uint8), photos[0]
    quantized = palette[result.predict(photo.reshape(-1, 3))].reshape(photo.shape)
    figure = Figure((10.4, 5.5), layout="constrained")
    n_colors = len(np.unique(photo.reshape(-1, 3), axis=0))
    images = {f"Before: {n_colors:,} colors": photo, "After: a palette of 64": quantized}
    for ax, (title, image) in zip(figure.subplots(1, 2), images.items(), strict=True):
        ax.imshow(image)
        ax.set_title(title)
        ax.set_axis_off()
    figure.savefig(output_path)
    print(f"Before and after: {Path(output_path).resolve()}")


if __name__ == "__main__":
    main(*sys.argv[1:])
