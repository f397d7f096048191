"""Labelled masses from every source, each as a small picture with its outline."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from scipy import ndimage

import cyclometry
from benchmarks.crops import CELLCOGNITION, MITOCHECK, read_crops
from cyclometry.simulation import Look, Optics, Population, random_scene, simulate_scene

SIDE_PX = 80
DIAMETER_PX = 24
"""Larger nuclei are shrunk to this, which is finer than the model's patches."""
ALWAYS = -1
"""The fold of a specimen that no test holds out."""
_MODEL_LABELLED = Path(__file__).with_name("dsb2018_model_labelled.csv")
# The flow cytometer's "Prophase" is any round mitotic cell, and its "Telophase" still has two plates.
_JURKAT = {
    "G1": "interphase",
    "S": "interphase",
    "G2": "interphase",
    "Prophase": "prophase|prometaphase",
    "Metaphase": "metaphase|prometaphase",
}


@dataclass(frozen=True)
class Specimen:
    pixels: np.ndarray
    """Background at zero, and the mass's bright parts at one."""
    mask: np.ndarray
    diameter_px: float
    """Of an ordinary nucleus in this picture."""
    source: str
    look: str
    """One class, or several joined by | where the label does not tell them apart."""
    lobed: float = np.nan
    misaligned: float = np.nan
    fold: int = ALWAYS
    pieces: np.ndarray | None = None
    """The labels of the masses into which the default segmenter cuts it."""


def gather(data):
    return [
        *_mitocheck(data),
        *_cellcognition(data),
        *_jurkat(data),
        *_outlined(data / "dsb2018", pd.read_csv(_MODEL_LABELLED, dtype={"file": str})),
        *_outlined(data / "kromp2020", pd.DataFrame(columns=["file", "label", "look"])),
        *_simulated(),
    ]


def _specimen(image, mask, diameter_px, source, look, pieces=None, **labels):
    """Cut around the mask. `image` has its background taken off."""
    rows, columns = np.nonzero(mask)
    shift = SIDE_PX / 2 - np.array([columns.mean(), rows.mean()])
    move = np.column_stack([np.eye(2), np.rint(shift)])
    level = max(np.percentile(image[mask], 90), 1e-6)
    pixels, mask = (
        cv2.warpAffine(plane, move, (SIDE_PX, SIDE_PX), flags=cv2.INTER_NEAREST)
        for plane in ((image / level).astype(np.float32), mask.astype(np.uint8))
    )
    if pieces is not None:
        pieces = cv2.warpAffine(pieces.astype(np.uint8), move, (SIDE_PX, SIDE_PX), flags=cv2.INTER_NEAREST)
    return Specimen(pixels.astype(np.float16), mask, diameter_px, source, look, pieces=pieces, **labels)


def _central_mask(image, diameter_px, gathered):
    """The crops come without outlines. `gathered` takes in the loose pieces of a figure."""
    smooth = cv2.GaussianBlur(image, (0, 0), diameter_px / 22)
    radius = np.hypot(*(np.indices(image.shape) - (np.array(image.shape)[:, None, None] - 1) / 2))
    lit = smooth > 0.4 * np.percentile(smooth[radius < 0.45 * diameter_px], 95)
    parts, _ = ndimage.label(ndimage.binary_dilation(lit, iterations=2) if gathered else lit)
    parts *= lit
    weights = np.bincount(parts.ravel(), np.exp(-np.square(radius.ravel() / (0.3 * diameter_px))))
    mask = parts == 1 + weights[1:].argmax()
    return ndimage.binary_fill_holes(mask & (radius < (0.9 if gathered else 1.25) * diameter_px))


def _mitocheck(data):
    crops, table = read_crops(data, MITOCHECK)
    table["look"] = table["look"].mask(table["class"] == "OutOfFocus", "interphase")
    for crop, row in zip(crops, table.itertuples(), strict=True):
        if pd.isna(row.look):
            continue
        image = crop.astype(np.float32) - np.percentile(crop, 20)
        mask = _central_mask(image, 24, gathered=row.look in ("prometaphase", "dead"))
        name = table.loc[row.Index, "class"]
        lobed = name in ("Binuclear", "Polylobed", "Grape")
        misaligned = {"prometaphase": 1, "metaphase": 0}.get(row.look, np.nan)
        source = {"OutOfFocus": "blurred", "SmallIrregular": "mitocheck small"}.get(name, "mitocheck")
        source += " lobed" * lobed + " misaligned" * (name == "MetaphaseAlignment")
        pieces = cyclometry.segment(crop)
        inside = np.bincount(pieces.ravel(), mask.ravel()) > 0.4 * np.bincount(pieces.ravel())
        pieces *= inside[pieces]
        source += " dead" * (row.look == "dead")
        yield _specimen(
            image, mask, 24, source, row.look, pieces, lobed=lobed, misaligned=misaligned, fold=row.fold
        )


def _cellcognition(data):
    crops, table = read_crops(data, CELLCOGNITION)
    for crop, row in zip(crops, table.itertuples(), strict=True):
        small = cv2.resize(crop.astype(np.float32), (38, 38), interpolation=cv2.INTER_AREA)
        small -= np.percentile(small, 15)
        mask = _central_mask(small, 24, gathered=row.look != "interphase")
        misaligned = {"prometaphase": 1, "metaphase": 0}.get(row.look, np.nan)
        yield _specimen(
            small, mask, 24, "cellcognition", row.look, lobed=0, misaligned=misaligned, fold=row.fold
        )


def _jurkat(data):
    crops = np.load(data / "jurkat" / "crops.npz")["dna"].astype(np.float32)
    looks = pd.read_csv(data / "jurkat" / "labels.csv")["class"].map({**_JURKAT, "Anaphase": "anaphase"})
    for crop, look in zip(crops, looks, strict=True):
        if not pd.isna(look):
            image = cv2.resize(crop - np.percentile(crop, 10), (34, 34), interpolation=cv2.INTER_AREA)
            yield _specimen(image, _central_mask(image, 17, gathered=True), 17, "jurkat", look, lobed=0)


def _outlined(folder, labelled):
    """Fixed nuclei. The brightest and coarsest of dsb2018 are model-labelled; the rest count as interphase."""
    listing = pd.read_csv(folder / "images.csv", dtype={"file": str}).query("split == 'train'")
    looks = labelled.set_index(["file", "label"])["look"].to_dict()
    rng = np.random.default_rng(0)
    for row in listing.itertuples():
        image, labels = (_read(folder / part, row.file) for part in ("images", "labels"))
        image -= np.median(image[labels == 0])
        scale = min(DIAMETER_PX / row.median_diameter_px, 1)
        image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        labels = cv2.resize(labels, image.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT).astype(np.int32)
        diameter_px = scale * row.median_diameter_px
        share = min(1, (20 if folder.name == "dsb2018" else 120) / row.nuclei)
        for label, window, mask in _masses(labels):
            look = looks.get((row.file, label))
            if look is None and mask.sum() > 0.2 * diameter_px**2 and rng.random() < share:
                yield _specimen(image[window], mask, diameter_px, folder.name, "interphase", lobed=0)
            elif look not in (None, "unsure"):
                misaligned = {"prometaphase": 1, "metaphase": 0}.get(look, np.nan)
                yield _specimen(
                    image[window], mask, diameter_px, "fixed", look, lobed=0, misaligned=misaligned
                )


def _read(folder, stem):
    (path,) = folder.glob(f"{stem}.*")
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED).astype(np.float32)


def _masses(labels):
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        if box is not None:
            window = tuple(slice(max(part.start - SIDE_PX // 2, 0), part.stop + SIDE_PX // 2) for part in box)
            yield label, window, labels[window] == label


def _simulated():
    rng = np.random.default_rng(0)
    for seed in range(150):
        yield from _scene_specimens(random_scene((192, 192), seed, diameter_px=20), rng, plain_share=0.25)
    for seed in range(30):
        scene = random_scene((14, 128, 128), 1000 + seed, diameter_px=20, z_step_px=4)
        yield from _scene_specimens(scene, rng, plain_share=0.25)
    for seed in range(100):
        # Mouse nuclei, whose chromocentres must not pass for chromosomes, beside every stage.
        look = Look(chromocentres=rng.uniform(0.5, 2.5) * (seed % 2), grain=rng.uniform(0.07, 0.25))
        phases = {"G1": 0.25, "G2": 0.15, "M": 0.5, "dead": 0.1}
        population = Population(
            phases=phases, misaligned=0.4, lobed=0.1, multinucleated=0.1, micronucleated=0.1
        )
        optics = Optics(
            photons=rng.uniform(60, 2000), blur_um=rng.uniform(0.2, 0.6), haze=rng.uniform(0, 0.3)
        )
        shape, spacing_um = ((14, 128, 128), (2, 0.6, 0.6)) if seed % 5 == 0 else ((224, 224), (0.6, 0.6))
        scene = simulate_scene(
            shape, spacing_um, cells=24, population=population, look=look, optics=optics, seed=2000 + seed
        )
        yield from _scene_specimens(scene, rng, plain_share=1)


def _scene_specimens(scene, rng, plain_share):
    stack = next(iter(scene.channels.values())).astype(np.float32)
    flat = len(stack) == 1
    for row, box in zip(scene.truth.itertuples(), ndimage.find_objects(scene.labels), strict=True):
        look = {"cytokinesis": "anaphase|telophase", "": "interphase"}.get(row.stage, row.stage)
        look = "dead" if row.kind == "dead" else look
        lobed = row.lobed or row.multinucleated
        if row.kind == "micronucleus" or (look == "interphase" and not lobed and rng.random() > plain_share):
            continue
        misaligned = {"prometaphase": 1, "metaphase": row.misaligned}.get(look, np.nan)
        if row.misaligned or (look == "metaphase" and not flat):
            # From above, a tilted plate cannot be told from a prometaphase.
            look, misaligned = "prometaphase|metaphase", misaligned if flat else np.nan
        planes = np.arange(box[0].start, box[0].stop)
        weights = np.exp(-np.square((planes - planes.mean()) / (len(planes) / 3)))
        image = np.tensordot(weights / weights.sum(), stack[box[0]], 1)
        mask = (scene.labels[box[0]] == row.label).any(axis=0)
        if mask.sum() > 25:
            source = "simulated" + " lobed" * lobed
            image -= np.percentile(image[::3, ::3], 20)
            yield _specimen(image, mask, 20, source, look, lobed=lobed, misaligned=misaligned)
