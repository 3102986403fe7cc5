"""Cases of images and sounds. Pillow makes the image files."""

import io
import itertools

import numpy as np
import tensorflow as tf
from PIL import Image

raw = tf.raw_ops


def uniform(*shape, low=0, high=1):
    return np.random.uniform(low, high, shape).astype(np.float32)


def picture(mode="RGB", size=(53, 37)):
    blobs = Image.fromarray(np.random.randint(0, 256, (9, 11, 4), np.uint8))
    large = blobs.resize(size, Image.BILINEAR)
    return (large if "A" in mode else large.convert("RGB")).convert(mode)


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def in_each_dtype(x, **attrs):
    return [raw.DecodeImage(contents=x, dtype=dtype, **attrs)
            for dtype in (tf.uint8, tf.uint16, tf.float32)]


def jpeg():
    def decode(x):
        ways = [{}, {"channels": 3}, {"fancy_upscaling": False}, {"ratio": 2}, {"ratio": 8},
                {"dct_method": "INTEGER_ACCURATE"}]
        windows = [[0, 0, 37, 53], [5, 19, 20, 21], [17, 3, 1, 13], [16, 16, 16, 16]]
        return ([tf.io.decode_jpeg(x, **way) for way in ways], in_each_dtype(x),
                [tf.io.decode_and_crop_jpeg(x, window) for window in windows],
                tf.io.extract_jpeg_shape(x), tf.io.decode_gif(x), tf.io.decode_png(x))
    files = {"420": saved(picture(), "JPEG"), "444": saved(picture(), "JPEG", subsampling=0),
             "422": saved(picture(), "JPEG", subsampling=1), "gray": saved(picture("L"), "JPEG"),
             "progressive": saved(picture(), "JPEG", progressive=True),
             "cmyk": saved(picture("CMYK"), "JPEG")}
    for name, file in files.items():
        yield name, decode, [file]
    file = files["420"]
    yield "to_gray", lambda x: tf.io.decode_jpeg(x, 1), [file]
    yield "recovered", lambda x: tf.io.decode_jpeg(x, try_recover_truncated=True)[:8], [file[:-200]]
    yield "half_is_enough", lambda x: tf.io.decode_jpeg(x, acceptable_fraction=0.3), [file[:-200]]
    yield "bad_truncated", tf.io.decode_jpeg, [file[:-200]]
    yield "bad_no_end_marker", tf.io.decode_jpeg, [file[:-2]]
    yield "bad_window", lambda x: tf.io.decode_and_crop_jpeg(x, [30, 0, 8, 8]), [file]
    yield "bad_format", tf.io.decode_image, [b"not an image"]
    ways = [{}, {"quality": 40, "chroma_downsampling": False}, {"optimize_size": True},
            {"progressive": True}, {"density_unit": "cm", "x_density": 7, "xmp_metadata": "<a/>"}]
    for mode in "RGB", "L":
        pixels = np.atleast_3d(picture(mode))
        yield f"encode_{mode}", lambda x: [tf.io.encode_jpeg(x, **way) for way in ways], [pixels]
        yield f"quality_{mode}", tf.image.adjust_jpeg_quality, [pixels, np.int32(30)]


def png():
    files = {mode: saved(picture(mode), "PNG") for mode in ["RGB", "RGBA", "L", "LA", "P", "1"]}
    files["palette_alpha"] = saved(picture("P"), "PNG", transparency=bytes(range(200)))
    files["few_colors"] = saved(picture().quantize(4), "PNG")
    files["gray_key"] = saved(picture("L"), "PNG", transparency=128)
    files["color_key"] = saved(picture(), "PNG", transparency=(1, 2, 3))
    files["deep"] = tf.io.encode_png(np.random.randint(0, 65536, (5, 7, 3), np.uint16)).numpy()
    for (name, file), channels in itertools.product(files.items(), [0, 1, 3, 4]):
        yield f"{name}_{channels}", lambda x: in_each_dtype(x, channels=channels), [file]
    yield "as_others", lambda x: [tf.io.decode_jpeg(x), tf.io.decode_gif(x)], [files["RGBA"]]
    yield "bad_truncated", tf.io.decode_png, [files["RGB"][:-40]]


def gif_and_bmp():
    frames = [picture()]
    for corner in (3, 4), (30, 20):
        frames.append(frames[-1].copy())
        frames[-1].paste(picture(size=(9, 8)), corner)
    files = {"still": saved(picture(), "GIF"), "plain": saved(picture(), "GIF", interlace=False),
             "clear": saved(picture().quantize(8), "GIF", transparency=2),
             "moving": saved(frames[0], "GIF", save_all=True, append_images=frames[1:])}
    for name, file in files.items():
        yield name, lambda x: [tf.io.decode_gif(x), in_each_dtype(x),
                               tf.io.decode_image(x, 3, expand_animations=False)], [file]
    yield "as_png", tf.io.decode_png, [files["still"]]
    yield "bad_truncated_gif", tf.io.decode_gif, [files["still"][:-300]]
    yield "bad_moving_as_png", tf.io.decode_png, [files["moving"]]
    for mode in "RGB", "RGBA", "L":
        file = saved(picture(mode), "BMP")
        yield f"bmp_{mode}", lambda x: [in_each_dtype(x), tf.io.decode_bmp(x, 3),
                                        tf.io.decode_bmp(x, 4)], [file]
    yield "bad_truncated_bmp", tf.io.decode_bmp, [file[:-9]]


def colors():
    images = uniform(2, 6, 5, 3)
    images[0, 0] = [[0, 0, 0], [1, 1, 1], [1, 1, 0], [0, 1, 1], [1, 0, 1]]
    yield "hsv", lambda x: [tf.image.rgb_to_hsv(x), tf.image.hsv_to_rgb(x)], [images]
    yield "hsv_double", tf.image.rgb_to_hsv, [images.astype(np.float64)]
    for name, x in {"unit": images, "wide": images * 255, "signed": images - 0.5}.items():
        yield name, lambda x: [[tf.image.adjust_hue(x, delta) for delta in (-1, -0.3, 0, 0.8)],
                               [tf.image.adjust_saturation(x, scale) for scale in (0, 0.4, 3)],
                               tf.image.adjust_contrast(x, 1.7)], [x], 1e-3
    yield "others", lambda x: [
        tf.image.rgb_to_grayscale(x), tf.image.rgb_to_yuv(x), tf.image.adjust_gamma(x, 2),
        tf.image.per_image_standardization(x), tf.image.sobel_edges(x), tf.image.rot90(x),
        tf.image.convert_image_dtype(x, tf.uint8, True), tf.image.resize_with_pad(x, 9, 4),
        tf.image.central_crop(x, 0.5), tf.image.psnr(x, x / 2, 1)], [images]
    boxes = np.float32([[[0.1, 0.2, 0.7, 0.9], [-0.5, 0.5, 0.5, 1.5], [0.9, 0.9, 0.1, 0.1]]] * 2)
    yield "boxes", lambda x, boxes: [
        tf.image.draw_bounding_boxes(x, boxes, [[1., 0, 0], [0, 2, 0]]),
        raw.DrawBoundingBoxes(images=x, boxes=boxes)], [uniform(2, 12, 9, 3), boxes]


def warps():
    images = uniform(2, 7, 9, 2, high=255)
    transforms = np.float32([[1.31, 0.43, -6.27, -0.37, 1.9, 2.11, 0.011, -0.02],
                             [-3.117, 0.213, 4.431, 0.907, 4.319, -19.373, 0, 0]])
    ways = list(itertools.product(["NEAREST", "BILINEAR"],
                                  ["CONSTANT", "NEAREST", "REFLECT", "WRAP"]))
    yield "modes", lambda x, t: [
        raw.ImageProjectiveTransformV3(images=x, transforms=t, output_shape=[8, 11], fill_value=7.,
                                       interpolation=how, fill_mode=mode)
        for how, mode in ways], [images, transforms], 1e-3
    yield "bytes", lambda x, t: raw.ImageProjectiveTransformV2(
        images=x, transforms=t, output_shape=[5, 5], interpolation="BILINEAR"), [
            images.astype(np.uint8), transforms[:1]]


def audio():
    file = tf.audio.encode_wav(uniform(900, 2, low=-1), 16000).numpy()
    yield "wav", lambda x: [tf.audio.decode_wav(x), tf.audio.decode_wav(x, 1, 100),
                            tf.audio.decode_wav(x, 3, 1000)], [file]
    yield "wav_with_list", tf.audio.decode_wav, [file[:36] + b"LIST\4\0\0\0INFO" + file[36:]]
    yield "bad_truncated", tf.audio.decode_wav, [file[:-10]]

    def features(x):
        powers = raw.AudioSpectrogram(input=x, window_size=480, stride=160, magnitude_squared=True)
        return [powers, raw.AudioSpectrogram(input=x, window_size=64, stride=100),
                raw.AudioSpectrogram(input=x, window_size=2000, stride=1),
                raw.Mfcc(spectrogram=powers, sample_rate=16000),
                raw.Mfcc(spectrogram=powers, sample_rate=8000, lower_frequency_limit=300,
                         filterbank_channel_count=10, dct_coefficient_count=10)]
    yield "features", features, [uniform(900, 2, low=-1)]
    yield "signal", lambda x: [
        tf.signal.mfccs_from_log_mel_spectrograms(x), tf.signal.idct(x),
        tf.signal.inverse_stft(tf.signal.stft(x, 16, 4), 16, 4)], [uniform(2, 64)]
