"""Writes the table of `bin/benchmark job`: job_table.py FOLDER SHARE."""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

NUMBERS = 30
CATEGORIES = (10, 20, 40, 80, 160, 320, 640, 640)


def draw(rows, seed):
    model, random = np.random.default_rng(0), np.random.default_rng(seed)
    columns, margin = {}, random.logistic(size=rows)
    for index in range(NUMBERS):
        columns[f"x{index}"] = random.normal(size=rows)
        margin += 0.3 * model.normal() * columns[f"x{index}"]
    for index, count in enumerate(CATEGORIES):
        codes = np.exp(random.uniform(0, np.log(count + 1), rows)).astype(int) - 1
        columns[f"c{index}"] = pa.array([f"v{code}" for code in range(count)]).take(codes)
        margin += 0.5 * model.normal(size=count)[codes]
    return columns | {"label": (margin > 0).astype(np.int32)}


def write_parquet(folder, rows):
    folder.mkdir()
    for part in range(4):
        text = [f"c{index}" for index in range(len(CATEGORIES))]
        table = pa.table(draw(rows // 4, part + 1))
        parquet.write_table(table, folder / f"part-{part}.parquet", use_dictionary=text)


def write_csv(file, rows, parts):
    with file.open("wb") as out:
        for part in range(parts):
            columns = draw(rows, part + 1)
            columns |= {name: each.round(4) for name, each in columns.items() if name[0] == "x"}
            options = csv.WriteOptions(include_header=part == 0, quoting_style="none")
            csv.write_csv(pa.table(columns), out, options)


if __name__ == "__main__":
    root, share = Path(sys.argv[1]), float(sys.argv[2])
    write_parquet(root / "table", round(2_000_000 * share))
    write_parquet(root / "tenth", round(200_000 * share))
    write_csv(root / "table.csv", round(400_000 * share), 1)
    write_csv(root / "tenfold.csv", round(400_000 * share), 10)
