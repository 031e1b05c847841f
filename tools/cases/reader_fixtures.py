"""Write the files, made by NumPy and Pillow themselves, on which the .npy and image readers are tested."""

import io
import itertools
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

ROOT = Path(__file__).resolve().parents[2]
PHOTOMETRIC_TAG, FILL_ORDER_TAG, ORIENTATION_TAG, PLANAR_TAG = 0x106, 0x10A, 0x112, 0x11C
FILTERS = {"bilinear": Image.Resampling.BILINEAR, "bicubic": Image.Resampling.BICUBIC}


def write_zip(path: Path, members: dict[str, bytes]) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)


def write_arrays(folder: Path) -> None:
    """Every array counts from 0 to 23 in the shape (2, 3, 4)."""
    counting = np.arange(24).reshape(2, 3, 4)
    layouts = [("f4", *layout) for layout in itertools.product("<>", "CF", (1, 2, 3))]
    layouts += [(code, ">", "F", 1) for code in ("f2", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "U2")]
    members = {}
    for code, endian, order, version in layouts:
        file = io.BytesIO()
        array = counting.astype(endian + code)
        np.lib.format.write_array(file, np.asfortranarray(array) if order == "F" else array, (version, 0))
        members[f"{array.dtype.name}-{'big' if endian == '>' else 'little'}-{order}-v{version}.npy"] = file.getvalue()
    write_zip(folder / "layouts.npz", members)
    np.savez(folder / "stored.npz", counting, float64=counting.astype("f8"))
    np.savez_compressed(folder / "compressed.npz", counting, float64=counting.astype("f8"))


def encoded(image: Any, kind: str = "PNG", **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def picture() -> Any:
    """Odd sides, slopes, a coloured edge and noise, so that no turn or filter looks like another."""
    y, x = np.mgrid[:13, :19]
    pixels = np.dstack([12 * x, 18 * y, 200 * (x + y > 11)]) + np.random.default_rng(0).integers(0, 30, (13, 19, 3))
    return Image.fromarray(pixels.astype(np.uint8))


def write_images(folder: Path) -> None:
    """Beside each decode/NAME is upright/NAME, a PNG of what Pillow makes of it."""
    source, files = picture(), {}
    for orientation, kind in itertools.product(range(1, 9), ("JPEG", "PNG")):
        exif = Image.Exif()
        exif.endian = "<" if orientation % 2 else ">"
        exif[ORIENTATION_TAG] = orientation
        files[f"exif{orientation}.{kind}"] = encoded(source, kind, exif=exif)
    for subsampling in ("4:4:4", "4:2:2"):
        files[subsampling.replace(":", "") + ".JPEG"] = encoded(source, "JPEG", subsampling=subsampling)
    files["progressive.JPEG"] = encoded(source, "JPEG", progressive=True)
    for mode, kind in (("L", "JPEG"), ("CMYK", "JPEG"), ("L", "PNG"), ("1", "PNG"), ("P", "PNG")):
        files[f"{mode}.{kind}"] = encoded(source.convert(mode), kind)
    translucent = Image.merge("RGBA", (*source.split(), source.split()[0]))
    for kind in ("PNG", "TIFF", "WEBP"):
        files[f"RGBA.{kind}"] = encoded(translucent, kind, lossless=True)
    for kind in ("PNG", "GIF"):
        files[f"transparent.{kind}"] = encoded(source.quantize(9), kind, transparency=2)
    for mode, kind in itertools.product(("RGB", "L", "P", "1"), ("BMP", "TIFF", "GIF")):
        files[f"{mode}.{kind}"] = encoded(source.convert(mode), kind)
    files["lzw.TIFF"] = encoded(source, "TIFF", compression="tiff_lzw")
    for compression, photometric in itertools.product(("group3", "group4"), (0, 1)):
        fax = encoded(source.convert("1"), "TIFF", compression=compression, tiffinfo={PHOTOMETRIC_TAG: photometric})
        files[f"{compression}-{photometric}.TIFF"] = fax
    files["lossy.WEBP"] = encoded(source, "WEBP")
    files["lossy-RGBA.WEBP"] = encoded(translucent, "WEBP")
    files["restarts.JPEG"] = encoded(source, "JPEG", progressive=True, restart_marker_rows=1, subsampling="4:4:4")
    sideways = Image.Exif()
    sideways[ORIENTATION_TAG] = 6
    for kind in ("TIFF", "WEBP"):
        files[f"exif6.{kind}"] = encoded(source, kind, exif=sideways, lossless=True)

    members = {"source": encoded(source), "gray": encoded(source.convert("L"))}
    for name, data in files.items():
        members[f"decode/{name}"] = data
        shown = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGBA")
        paper = Image.new("RGBA", shown.size, "white")
        members[f"upright/{name}"] = encoded(Image.alpha_composite(paper, shown).convert("RGB"))
    for kind in ("PNG", "TIFF"):
        members[f"deep/{kind}"] = encoded(Image.fromarray(np.array([[1000, 1002]], np.uint16)), kind, exif=sideways)
    members["refuse/restart markers"] = encoded(source, "JPEG", progressive=True, restart_marker_rows=1)
    members["refuse/animated"] = encoded(source, "WEBP", save_all=True, append_images=[source.rotate(90)])
    members["refuse/reverse order"] = encoded(source.convert("1"), "TIFF", tiffinfo={FILL_ORDER_TAG: 2})
    members["refuse/separate planes"] = encoded(source, "TIFF", tiffinfo={PLANAR_TAG: 2})
    members["refuse/convert the file"] = encoded(source.convert("F"), "TIFF")
    for name, resample in FILTERS.items():
        # The last two lie on either side of where Pillow 13 changes the order of its passes.
        for width, height in ((7, 5), (25, 6), (19, 20), (19, 4), (40, 30), (1, 1), (16, 7), (16, 6)):
            members[f"resize/{name} {width} {height} 0"] = encoded(source.resize((width, height), resample))
        members[f"resize/{name} 6 6 9"] = encoded(source.resize((13, 9), resample).crop((3, 1, 9, 7)))
    write_zip(folder / "pillow.zip", members)


if __name__ == "__main__":
    for write, package in ((write_arrays, "cmd/ortgo/internal/files/npy"), (write_images, "vision")):
        (ROOT / package / "testdata").mkdir(exist_ok=True)
        write(ROOT / package / "testdata")
