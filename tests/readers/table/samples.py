"""The sample files, and ways to write more."""

import math
from pathlib import Path

import numpy as np
import openpyxl

import twinlift
from twinlift.readers.table import DataTable

FILES = Path(__file__).with_name("files")


def written(folder, text, name="data.csv", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


def table_of(folder, text, **options):
    return DataTable(written(folder, text, **options))


def values(table, name, unit):
    return table.quantity(table.column(name), unit)


def fits(*files, **options):
    return twinlift.fit(*files, **options).summary["fits"]


def csv_of(columns):
    rows = zip(*(c.tolist() for c in np.broadcast_arrays(*columns.values())), strict=True)
    return "\n".join([",".join(columns), *(",".join(map(str, row)) for row in rows)]) + "\n"


def propeller_loads(rpm, airspeed=0.0, density=1.225, diameter=0.254):
    """Thrust and torque where C_T = 0.11 − 0.05 J − 0.1 J² and C_P = 0.05 − 0.04 J²."""
    n = rpm / 60
    J, scale = airspeed / (n * diameter), density * n**2 * diameter**4
    return scale * (0.11 - 0.05 * J - 0.1 * J**2), scale * diameter * (
        0.05 - 0.04 * J**2
    ) / math.tau


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path
