"""Files that are mangled, or that would unpack without bound."""

import io
import json
import os
import random
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from support import load, sized

from simulator import InputError
from simulator.simulation.stages import prepare

CASES = Path(__file__).with_name("cases")
LINE = {"network": sized("line", 3)}
WORKBOOK, SHEET = CASES / "xlsx/t.xlsx", "xl/s.xml"


def scenario(kind, file):
    if kind == "mobility":
        return {"network": {"kind": "positions", "range": 30}, "mobility": {"file": file}, "nodes": "max"}
    if kind == "data":
        return LINE | {"nodes": {"kind": "max", "data": {"file": file, "value": 1}}}
    if kind == "record":
        return LINE | {"nodes": {"kind": "delay", "noise": 0.01, "data": {"file": file, "columns": [2]}}}
    return {
        "network": {"kind": kind, "file": file} | ({"range": 3000} if kind == "positions" else {}),
        "nodes": "max",
    }


def workbook(change, more=()):
    """The sample, with its sheet changed and `more` parts."""
    packed = io.BytesIO()
    with (
        zipfile.ZipFile(WORKBOOK) as old,
        zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        assert SHEET in old.namelist()
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == SHEET else old.read(name))
        for name, pieces in more:
            with new.open(name, "w") as part:
                part.writelines(pieces)
    return packed.getvalue()


SAMPLES = {
    "t.parquet": ("data", pd.DataFrame({"value": [1.5, 2], "id": ["a", "b"]}).to_parquet()),
    "packed.xlsx": ("data", WORKBOOK.read_bytes()),
    "sheet.xlsx": ("data", None),
    "walk.movements": ("mobility", b"0 0 0 5 1 1\n0.0 20 0 5 20 0 15 40 0\n"),
    "labelled.csv": ("matrix", b",a,b,c\na,0,1,0.5\nb,1,0,0\nc,0.5,0,0\n"),
    "times.csv": (
        "record",
        b"time,a\nThu 01/02/2024 11:59 PM GMT+0100,1\nTue 13/02/2024 1:00 AM GMT+0100,2\n",
    ),
    **{
        name: (kind, next(CASES.glob(f"*/{name}")).read_bytes())
        for name, kind in {
            "pair.wav": "record",
            "ring.csv": "matrix",
            "two.csc": "cooja",
            "two.tcl": "mobility",
            "moves.dat": "mobility",
            "gephi.gml": "graph",
            "forall.graphml": "graph",
            "nochannel.k7": "k7",
        }.items()
    },
    "angles.csv": ("positions", (CASES / "degrees-minutes-seconds/s.csv").read_bytes()),
}
PIECES = [
    *(bytes([byte]) for byte in b',;\t "#-:[]<>/\n\n0019a\0\xff'),
    b"",
    b"",
    b"1e999",
    b"1e308",
    b"nan",
    b"99999999",
]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", SAMPLES)
def test_a_mangled_file_gives_a_result_or_a_clear_error(tmp_path, name):
    (kind, content), rng, file = SAMPLES[name], random.Random(name), tmp_path / name

    def mangled(content):
        for _ in range(rng.randint(1, 3)):
            start, piece = rng.randrange(len(content)), rng.choice(PIECES)
            content = content[:start] + piece + content[start + rng.choice([len(piece), len(piece), 0, 3]) :]
        return content

    file.write_bytes(content or workbook(bytes))
    loaded = load(scenario(kind, file))
    assert prepare(loaded)[0].size > 1
    for _ in range(int(os.environ.get("FUZZ_EXAMPLES", 40))):
        file.write_bytes(mangled(content) if content else workbook(mangled))
        with suppress(InputError):
            assert prepare(load(scenario(kind, file)))[0].size > 0


def as_parquet(column, **options):
    packed = io.BytesIO()
    parquet.write_table(pa.table({"value": column}), packed, store_schema=False, **options)
    return packed.getvalue()


def oversized():
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    laughs = f'<!DOCTYPE a [<!ENTITY e0 "ha">{laughs}]><a>&e12;</a>'.encode()
    far = b'<row r="1048576"><c r="XFD1048576"><v>1</v></c></row></sheetData>'
    unplaced = (
        b"<row>" + b"<c><v>1</v></c>" * 9999 + b'</row><row r="999999"><c><v>1</v></c></row></sheetData>'
    )
    copies = b"<row>" + b'<c t="s"><v>0</v></c>' * 10_000 + b"</row></sheetData>"
    strings = ("xl/sharedStrings.xml", [b"<sst><si><t>", b"x" * 10**6, b"</t></si></sst>"])
    repeated = pa.DictionaryArray.from_arrays(np.zeros(10**5, np.int32), ["x" * 10**5])
    return {
        "laughs.csc": ("cooja", laughs, "XML entities"),
        "laughs.graphml": ("graph", laughs, "XML entities"),
        "deep.csc": ("cooja", b"<a>" * 10**6, "100 levels"),
        "deep.graphml": ("graph", b"<a>" * 10**6, "100 levels"),
        "deep.gml": ("graph", b"graph [ " + b"a [ " * 10**6, "100 levels"),
        "packed.xlsx": ("data", workbook(bytes, [("xl/styles.xml", [b" " * 2**20] * 260)]), "256 MiB"),
        "far.xlsx": ("data", workbook(lambda sheet: sheet.replace(b"</sheetData>", far)), "cells"),
        "unplaced.xlsx": ("data", workbook(lambda sheet: sheet.replace(b"</sheetData>", unplaced)), "cells"),
        "copies.xlsx": (
            "data",
            workbook(lambda sheet: sheet.replace(b"</sheetData>", copies), [strings]),
            "256 MiB",
        ),
        "rows.parquet": ("data", as_parquet(pa.chunked_array([pa.nulls(2**20)] * 130)), "cells"),
        "copies.parquet": ("data", as_parquet(repeated), "256 MiB"),
    }


PROBE = """
import json, resource, sys, time
from simulator import InputError
from simulator.scenario.document import Document
from simulator.scenario.model import validate
from simulator.simulation.stages import prepare
resource.setrlimit(resource.RLIMIT_AS, (3 * 2**30,) * 2)
for scenario in json.loads(sys.argv[1]):
    start = time.process_time()
    try:
        prepare(validate(Document.open(scenario, None, ())))
        print(json.dumps(["accepted", 0]))
    except InputError as error:
        print(json.dumps([str(error), time.process_time() - start]))
"""


def test_files_that_unpack_without_bound_are_refused_under_a_cap_on_memory(tmp_path):
    pytest.importorskip("resource")
    files = oversized()
    for name, (_, content, _) in files.items():
        (tmp_path / name).write_bytes(content)
    scenarios = [scenario(kind, str(tmp_path / name)) for name, (kind, *_) in files.items()]
    command, environment = [sys.executable, "-c", PROBE, json.dumps(scenarios)], {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    for (name, (*_, words)), (message, seconds) in zip(
        files.items(), map(json.loads, done.stdout.splitlines()), strict=True
    ):
        assert words in message, name
        assert seconds < 10
