"""Decoding, resizing and augmenting, against Pillow and Transformers' load_image."""

import io
import json
import random
import struct
import subprocess
import zlib

import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from transformers.image_utils import load_image

FILTERS = {"bilinear": Image.Resampling.BILINEAR, "bicubic": Image.Resampling.BICUBIC}


@pytest.fixture
def probe(bin_dir, tmp_path):
    """Takes (bytes, settings, seed) or just bytes for each request; gives an array or an error's text for each."""

    def run(*requests):
        lines = []
        for number, request in enumerate(requests):
            content, *rest = request if isinstance(request, tuple) else (request,)
            path = tmp_path / str(number)
            path.write_bytes(content)
            lines.append(json.dumps({"path": str(path)} | dict(zip(["settings", "seed"], rest, strict=False))))
        output = io.BytesIO(subprocess.check_output([bin_dir / "image_probe"], input="\n".join(lines).encode()))
        answers = []
        for _ in requests:
            head = json.loads(output.readline())
            is_error = isinstance(head, str)
            answers.append(head if is_error else np.frombuffer(output.read(np.prod(head)), np.uint8).reshape(head))
        return answers

    return run


def noise(width, height, mode="RGB", seed=0):
    bands = len(Image.new(mode, (1, 1)).getbands())
    return Image.frombytes(mode, (width, height), random.Random(seed).randbytes(width * height * bands))


def saved(image, form="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, form, **options)
    return buffer.getvalue()


def pixels(image):
    return np.atleast_3d(np.asarray(image))


def as_they_load(content):
    """With one channel if all three are equal."""
    colours = pixels(load_image(Image.open(io.BytesIO(content))))
    return colours[..., :1] if (colours == colours[..., :1]).all() else colours


def png_of(width, height, depth, colour, scanlines, interlaced=False):
    """For the forms that Pillow reads but does not write."""
    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlaced)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(b"".join(b"\0" + line for line in scanlines)), b"IEND"]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def interlaced(image):
    array = np.asarray(image)
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]
    lines = [row.tobytes() for top, left, down, across in passes for row in array[top::down, left::across]]
    return png_of(*image.size, 8, 2, lines, interlaced=True)


def turned(form, orientation, endian):
    exif = Image.Exif()
    exif.endian = endian
    exif[0x010F], exif[0x0112] = "a maker", orientation
    return saved(noise(13, 7), form, exif=exif)


def with_text(key, text):
    chunks = PngImagePlugin.PngInfo()
    chunks.add_itxt(key, text, zip=True)
    return saved(noise(13, 7), pnginfo=chunks)


@pytest.mark.filterwarnings("ignore:Palette images")  # about what load_image does
def test_every_form_decodes_as_in_load_image(probe):
    colour, palette = noise(37, 21), noise(37, 21).quantize(13)
    deep = [random.Random(row).randbytes(9 * 8) for row in range(5)]
    files = {f"png {mode}": saved(noise(37, 21, mode)) for mode in ("L", "LA", "RGB", "RGBA")}
    files |= {f"jpeg {mode}": saved(noise(37, 21, mode), "JPEG") for mode in ("L", "RGB", "CMYK")}
    files |= {f"jpeg subsampled {kind}": saved(colour, "JPEG", subsampling=kind) for kind in range(3)}
    files |= {f"{form} turned {n}": turned(form, n, "<>"[n % 2]) for form in ("JPEG", "PNG") for n in range(1, 9)}
    exif = Image.Exif()
    exif[0x0112] = 8
    xmp = '<rdf:Description tiff:Orientation="6"/>'
    files |= {
        "jpeg turned by xmp": saved(colour, "JPEG", xmp=xmp.encode()),
        "jpeg with exif before xmp": saved(colour, "JPEG", xmp=xmp.encode(), exif=exif),
        "jpeg with an unknown orientation": turned("JPEG", 9, "<"),
        "png turned by xmp": with_text("XML:com.adobe.xmp", "<tiff:Orientation>5</tiff:Orientation>"),
        "png with exif as text": with_text("Raw profile type exif", f"\nexif\n32\n{exif.tobytes().hex()}\n"),
        "png 16-bit grey": saved(Image.fromarray(np.arange(0, 900, 20, dtype=np.uint16).reshape(5, 9))),
        "png 16-bit grey with alpha": png_of(18, 5, 16, 4, deep),
        "jpeg progressive": saved(colour, "JPEG", progressive=True),
        "jpeg with stray bytes": saved(colour, "JPEG").replace(b"\xff\xc0", b"stray\xff\xc0", 1),
        "png one bit": saved(colour.convert("1")),
        "png palette": saved(palette),
        "png palette with alpha": saved(palette, transparency=bytes(range(0, 260, 20))),
        "png transparent colour": saved(colour, transparency=colour.getpixel((3, 4))),
        "png 16-bit colour": png_of(12, 5, 16, 2, deep),
        "png 16-bit with alpha": png_of(9, 5, 16, 6, deep),
        "png interlaced": interlaced(colour),
        "ppm": saved(colour, "PPM").replace(b"\n", b"\n# a comment\n", 1),
        "pgm": saved(colour.convert("L"), "PPM"),
    }
    for (name, content), ours in zip(files.items(), probe(*files.values()), strict=True):
        np.testing.assert_array_equal(ours, as_they_load(content), err_msg=name, strict=True)


def test_photographs_decode_as_in_load_image(probe, data_dir):
    files = [path.read_bytes() for path in sorted(data_dir.glob("sign-digits/*/*.JPG"))[::10]]
    assert len(files) == 25
    for ours, content in zip(probe(*files), files, strict=True):
        np.testing.assert_array_equal(ours, as_they_load(content))


def view(size, channels=3, **settings):
    augment = {f"train.augment.{key}": value for key, value in settings.pop("augment", {}).items()}
    return {f"model.image.{k}": v for k, v in (settings | {"size": size, "channels": channels}).items()} | augment


def test_resizing_gives_pillows_pixels(probe):
    draw = random.Random(0)
    requests, expected = [], []
    for seed in range(150):
        size, channels, resample = draw.randint(1, 40), draw.choice([1, 3]), draw.choice(list(FILTERS))
        sides = [draw.choice([size, draw.randint(1, 120), draw.randint(20, 60)]) for _ in range(2)]
        image, crop = noise(*sides, draw.choice(["L", "RGB"]), seed), draw.choice([0, 0, 0.875, 1, 0.6])
        requests.append((saved(image), view(size, channels, resample=resample, crop=crop)))
        scaled = [int(int(size / crop) * side / min(sides)) if crop else size for side in sides]
        left, top = ((side - size) // 2 for side in scaled)
        resized = image.convert("L" if channels == 1 else "RGB").resize(scaled, FILTERS[resample])
        expected.append(pixels(resized.crop((left, top, left + size, top + size))))
    for ours, theirs, request in zip(probe(*requests), expected, requests, strict=True):
        np.testing.assert_array_equal(ours, theirs, err_msg=str(request[1]), strict=True)


def test_flips_and_shifts_are_exact_and_evenly_drawn(probe):
    image = noise(8, 8)
    padded = np.pad(pixels(image), [(1, 1), (1, 1), (0, 0)])
    options = [padded[y : y + 8, x : x + 8][:, ::way].tobytes() for y in range(3) for x in range(3) for way in (1, -1)]
    views = probe(*[(saved(image), view(8, augment={"flip": True, "shift": 1}), seed) for seed in range(540)])
    counts = np.bincount([options.index(each.tobytes()) for each in views], minlength=len(options))
    assert counts.min() > 12
    assert counts.max() < 50


def test_random_crops_keep_to_their_area_and_shape(probe):
    # A pixel's red and green are its column and row, so the corners of a view tell where it was cut.
    columns, rows = np.meshgrid(np.arange(60, dtype=np.uint8), np.arange(50, dtype=np.uint8))
    image = Image.fromarray(np.dstack([columns, rows, pixels(noise(60, 50, "L"))]))
    views = probe(*[(saved(image), view(64, augment={"crop": 0.3}), seed) for seed in range(200)])
    boxes = np.array([[*each[0, 0, :2], *(each[-1, -1, :2] + 1)] for each in views], dtype=int)
    for each, box in zip(views, boxes, strict=True):
        np.testing.assert_array_equal(each, pixels(image.crop(tuple(box)).resize((64, 64), FILTERS["bilinear"])))
    widths, heights = (boxes[:, 2:] - boxes[:, :2]).T
    shares, ratios = widths * heights / (60 * 50), widths / heights
    assert 0.28 < shares.min() < 0.35
    assert shares.max() > 0.85
    assert 0.72 < ratios.min() < 0.8
    assert 1.25 < ratios.max() < 1.39
    assert [*boxes[:, :2].min(0), *boxes[:, 2:].max(0)] == [0, 0, 60, 50]


def test_what_cannot_be_decoded_is_refused_with_its_cause(probe):
    jpeg, png = saved(noise(64, 64), "JPEG"), saved(noise(64, 64))
    frame = jpeg.index(b"\xff\xc0") + 5
    files = {
        jpeg[: len(jpeg) // 2]: "the JPEG is damaged (Premature end",
        jpeg[:30]: "the JPEG is damaged",
        jpeg[:frame] + b"\xea\x60\xea\x60" + jpeg[frame + 4 :]: "the image is 60000 × 60000 pixels",
        png[: len(png) // 2]: "the PNG is damaged (it ends early)",
        png[:500] + bytes([png[500] ^ 1]) + png[501:]: "the PNG is damaged",
        png_of(100_000, 1, 8, 0, [bytes(100_000)]): "the image is 100000 × 1 pixels",
        b"P5 60000 3000 255\n": "it ends early",
        b"": "the image is empty",
        saved(noise(4, 4), "GIF"): "this is a GIF",
        b"<!DOCTYPE html>": "this is a web page",
    }
    for message, expected in zip(probe(*files), files.values(), strict=True):
        assert expected in message
