"""A flight's signals for spreadsheets and for MATLAB."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from twinlift import files
from twinlift.sim.records.record import Record
from twinlift.units import headed


def to_csv(record: Record, path: str | Path, force: bool = False) -> Path:
    """One column a signal, headed `name (unit)`."""
    import pyarrow as pa
    import pyarrow.csv

    files.refuse_input(path, record.made_from)
    target = files.claim(path, force)
    headings = {name: headed(name, unit) for name, unit in record.units.items()}
    with files.replacing(target) as draft:
        pyarrow.csv.write_csv(pa.table({headings[name]: record[name] for name in record}), draft)
    return target


def to_mat(record: Record, path: str | Path, force: bool = False) -> Path:
    """One column vector a signal, with underscores for dots, beside `signals` and `units`."""
    files.refuse_input(path, record.made_from)
    variables: dict[str, Any] = {
        "signals": list(record),
        "units": list(record.units.values()),
        "summary": json.dumps(record.summary),
    }
    for name in record:
        identifier = re.sub(r"\W", "_", name, flags=re.ASCII)[:58]
        unique = identifier if identifier not in variables else f"{identifier}_{len(variables)}"
        variables[unique] = record[name]
    return write_mat(variables, path, force)


def write_mat(variables: Mapping[str, Any], path: str | Path, force: bool = False) -> Path:
    """Lists become cell arrays."""
    import numpy as np
    from scipy.io import savemat

    cells = {n: np.array(v, dtype=object) for n, v in variables.items() if isinstance(v, list)}
    target = files.claim(path, force)
    with files.replacing(target) as draft:
        savemat(draft, {**variables, **cells}, appendmat=False, oned_as="column")
    return target
