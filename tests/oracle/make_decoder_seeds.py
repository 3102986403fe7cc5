"""Writes decoder_fuzzer's first inputs, in tests/fuzz/files. Needs TensorFlow and Pillow."""

import gzip
from pathlib import Path

import numpy as np
import tensorflow as tf

from tensorflow_data_cases import sequence
from tensorflow_media_cases import picture, saved, uniform


def seeds():
    def small(mode, kind, **options):
        return saved(picture(mode, (24, 13) if kind == "JPEG" else (6, 9)), kind, **options)
    few = [picture(size=(6, 9)).quantize(4) for _ in range(2)]
    return {
        "color.jpg": small("RGB", "JPEG", optimize=True),
        "progressive.jpg": small("RGB", "JPEG", progressive=True, subsampling=1),
        "gray.jpg": small("L", "JPEG", optimize=True, restart_marker_blocks=2),
        "cmyk.jpg": small("CMYK", "JPEG", optimize=True),
        "alpha.png": small("RGBA", "PNG"),
        "bits.png": small("1", "PNG"),
        "palette.png": saved(few[0], "PNG", transparency=1),
        "deep.png": tf.io.encode_png(np.random.randint(0, 65536, (3, 2, 2), np.uint16)).numpy(),
        "moving.gif": saved(few[0], "GIF", save_all=True, append_images=few[1:], transparency=1),
        "interlaced.gif": saved(picture(size=(16, 16)).quantize(4), "GIF", interlace=True),
        "color.bmp": small("RGB", "BMP"),
        "alpha.bmp": small("RGBA", "BMP"),
        "stereo.wav": tf.audio.encode_wav(uniform(8, 2), 8000).numpy(),
        "line.csv": b'1.5,"2","a ""b"", c"',
        "text.gz": gzip.compress(b"abc" * 99, mtime=0),
        "floats.tensor": tf.io.serialize_tensor(uniform(2, 2)).numpy(),
        "strings.tensor": tf.io.serialize_tensor([["a", "bc"]]).numpy(),
        "sequence.example": sequence({"id": [1], "tags": [b"a"]}, xy=[[1., 2.]],
                                     items=[[1], [], [2, 3]], runs=[[], [5]])}


if __name__ == "__main__":
    np.random.seed(1)
    folder = Path(__file__).resolve().parents[1] / "fuzz/files"
    folder.mkdir(exist_ok=True)
    for name, contents in seeds().items():
        (folder / name).write_bytes(contents)
