"""Label images from another tool, matched to images by file name."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from cyclometry.errors import InputError, SettingsError
from cyclometry.image import Labels, RawImage, Spacing
from cyclometry.kernels.labelling import components

_SUFFIXES = (".tif", ".tiff", ".png", ".npy")
_EXTENSION = re.compile(r"(\.ome)?\.(tiff?|png|npy|jpe?g|czi|lsm|nd2|lif|oi[bf]|dv|ims|stk|nd|zarr|c01)$")
_TAG = r"(cp|cellpose|stardist|nuc(lei|leus|lear)?|masks?|labels?|labell?ed|seg(mented|mentation)?|pred(iction)?)"
_TAGS = re.compile(rf"^({_TAG}[ _.-]+)+|([ _.-]+{_TAG})+$")


def match_masks(names: Mapping[str, Sequence[str]], folder: Path) -> dict[str, Path]:
    """For each key of `names`, the label image that is called after the first of its names that has one.

    Letter case, the extension and tags such as `_cp_masks` or `labels_` do not count.
    """
    if not folder.is_dir():
        raise SettingsError(
            f"{folder} is not a folder. Give the folder that holds one label image per field."
        )
    tagged: dict[str, list[Path]] = defaultdict(list)
    plain: dict[str, list[Path]] = defaultdict(list)
    for path in sorted(folder.rglob("*")):
        # Cellpose's _seg.npy is a pickle, and stands beside the label image that it also writes.
        if (
            path.suffix.lower() in _SUFFIXES
            and not path.name.startswith(".")
            and not path.name.endswith("_seg.npy")
        ):
            stem = _stem(path.name)
            plain[stem].append(path)
            for bare in _untagged(stem):
                tagged[bare].append(path)

    matched: dict[str, Path] = {}
    for key, spellings in names.items():
        # Tagged names come first: a folder can hold both x.tif and x_masks.tif.
        found = next(
            (index[stem] for index in (tagged, plain) for stem in map(_stem, spellings) if stem in index), []
        )
        if len(found) > 1:
            raise SettingsError(
                f"{key} has {len(found)} label images: {', '.join(map(str, found[:4]))}. Keep one of them."
            )
        if found:
            matched[key] = found[0]
    if missing := [key for key in names if key not in matched]:
        raise SettingsError(
            f"{folder} has no label image for {len(missing)} of {len(names)} fields, such as {missing[0]}. "
            f"Save each as TIFF or PNG under its image's name, for example {_stem(names[missing[0]][0])}_masks.tif."
        )
    return matched


def _stem(name: str) -> str:
    return _EXTENSION.sub("", name.lower())


def _untagged(stem: str) -> set[str]:
    """What is left as each tag is taken off, since an image's own name can end in `_nuclei` too."""
    cuts = [match.start() for match in re.finditer(r"[ _.-]+", stem)]
    shortened = {stem[:cut] for cut in cuts if re.fullmatch(rf"([ _.-]+{_TAG})+", stem[cut:])}
    return (shortened | {_TAGS.sub("", stem)}) - {stem}


def read_mask(path: Path, shape: tuple[int, int, int]) -> Labels:
    """The labels in `path`, which must have the (z, y, x) `shape` of their image."""
    import imagecodecs
    import tifffile

    try:
        match path.suffix.lower():
            case ".npy":
                array = np.load(path, allow_pickle=False)
            case ".png":
                array = imagecodecs.png_decode(path.read_bytes())
            case _:
                array = tifffile.imread(path)
    except (OSError, ValueError, RuntimeError, EOFError) as error:
        raise InputError(
            f"{path} cannot be read as a label image ({error}). Save it again as TIFF."
        ) from error
    wanted = tuple(size for size in shape if size > 1)
    if np.squeeze(array).shape != wanted:
        raise SettingsError(
            f"{path} has shape {array.shape}, and its image has {wanted}. A label image needs one whole number "
            "per pixel of its image: no colours, and no resizing."
        )
    return as_labels(array.reshape(shape), str(path))


def as_labels(array: RawImage, name: str, *, may_be_mask: bool = True) -> Labels:
    """Someone else's (z, y, x) label image, checked. `name` starts the error message."""
    whole = array.dtype.kind != "f" or bool((array == np.rint(array)).all())
    if not whole or array.min() < 0 or array.max() > np.iinfo(np.int32).max:
        raise InputError(
            f"{name} holds values that are not labels. Labels are whole numbers: 0 for background, "
            "and one number per nucleus, up to 2,147,483,647."
        )
    labels = np.ascontiguousarray(array, np.int32)
    # A mask of one value is a foreground, whose objects are its separate parts.
    is_mask = may_be_mask and not ((labels > 0) & (labels < labels.max())).any()
    return components(labels > 0) if is_mask else labels


def mask_diameter(labels: Labels, spacing_um: Spacing) -> float | None:
    """The median nuclear diameter in micrometres, from each label's largest section. None without labels."""
    sections = [np.unique(plane[plane > 0], return_counts=True) for plane in labels]
    numbers, areas = (np.concatenate(parts) for parts in zip(*sections, strict=True))
    if len(numbers) == 0:
        return None
    distinct, owners = np.unique(numbers, return_inverse=True)
    largest = np.zeros(len(distinct), np.int64)
    np.maximum.at(largest, owners, areas)
    return float(2 * np.sqrt(np.median(largest) * spacing_um[1] * spacing_um[2] / np.pi))
