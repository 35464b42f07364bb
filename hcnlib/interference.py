"""Who interferes where, without a dense matrix of cells by locations.

The area is cut into tiles. Each keeps the exact received power from the cells that matter in
it, and lumps the others into one far source, which is as busy as a weighted mean of the
strongest of them. A small network has no far source, so it is exact.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hcnlib.checks import InputError
from hcnlib.jit import Floats, Ints, compiled

ALWAYS_EXACT = 32
"""Networks of up to this many cells have no far field."""
FAR_SAMPLE = 64
"""How many far cells' loads stand for the whole far field."""
UNROLL = 4
"""A tile's sources are padded with silent ones to a multiple of this."""
MAX_GAINS = 200_000_000


class Field(NamedTuple):
    """A row for each tile and source, and a column for each location of the tile."""

    first_row: Ints  # (tiles + 1,)
    source: Ints  # (rows,) a cell, or `cells + tile` for the far source
    received_w: Floats  # (rows, width)
    far_cell: Ints  # (tiles, sample)
    far_weight: Floats  # (tiles, sample)


def near_field(tiles: Iterable[tuple[Floats, Ints]], width: int, far_share: float) -> Field:
    """Split each tile's interferers into near and far.

    A tile comes as the power received from every cell, shape (cells, locations), zero for each
    location's own servers, and the cells that must be near. A cell is far where it never gives
    more than `far_share` of a location's interference.
    """
    first_row, sources, rows, far_cells, far_weights = [0], [], [], [], []
    for tile, (received_w, servers) in enumerate(tiles):
        cells, size = received_w.shape
        approximate = cells > ALWAYS_EXACT and far_share > 0
        is_near = (received_w >= far_share * received_w.sum(0)).any(1) | (not approximate)
        is_near[servers] = True
        near, far_w = np.flatnonzero(is_near), received_w[~is_near].sum(0)
        count = -(-(len(near) + bool(far_w.any())) // UNROLL) * UNROLL
        first_row.append(first_row[-1] + count)
        if first_row[-1] * width > MAX_GAINS:
            raise InputError(
                f"this network needs over {MAX_GAINS:,} near gains; raise area.step_m or "
                "radio.far_share, or take a smaller area"
            )
        # Beside the far field's error, single precision loses nothing, and it halves the reading.
        block = np.zeros((count, width), np.float32 if approximate else float)
        block[: len(near), :size] = received_w[near]
        block[-1, :size] += far_w
        rows.append(block)
        sources.append(np.r_[near, np.full(count - len(near), cells + tile)])

        weight = np.where(is_near, 0, received_w.sum(1))
        strongest = np.argsort(-weight, kind="stable")[: FAR_SAMPLE * approximate]
        far_cells.append(strongest.astype(np.uint32))
        far_weights.append(weight[strongest] / (weight[strongest].sum() or 1))
    return Field(
        np.array(first_row),
        np.concatenate(sources).astype(np.uint32),
        np.concatenate(rows),
        np.array(far_cells),
        np.array(far_weights),
    )


@compiled
def far_activity(field: Field, tile: int, activity: Floats) -> float:
    """How busy the tile's far source is, given how busy each cell is."""
    result = 0.0
    for k in range(field.far_cell.shape[1]):
        result += field.far_weight[tile, k] * activity[field.far_cell[tile, k]]
    return result
