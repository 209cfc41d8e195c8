"""Raises the contrast of an image, which becomes grey.  usage: equalize.py IN OUT"""

import sys

import numpy as np
from PIL import Image, ImageOps

import upsweep


def main(source: str, target: str) -> None:
    with Image.open(source) as file:
        image = ImageOps.exif_transpose(file)
    # Pillow would clip 16 bits to 8, not scale them.
    levels = np.asarray(image if image.mode.startswith("I;16") else image.convert("L"))
    spread = upsweep.equalize(levels)
    Image.fromarray(spread).save(target)

    for name, pixels in ("before", levels), ("after", spread):
        counts = upsweep.bincount(pixels.ravel())
        quartiles = upsweep.histogram_quantiles(counts, np.arange(len(counts) + 1), [0.25, 0.5, 0.75])
        print(f"quartiles {name}: {quartiles.round(1)}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
