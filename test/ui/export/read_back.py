"""Reads an export with the library of the tool that it is for, and prints what that found as JSON."""

import json
import sys
from pathlib import Path


def perfetto(path):
    from google.protobuf.json_format import MessageToDict
    from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

    trace = Trace.FromString(Path(path).read_bytes())
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == size, "some fields are not in the schema"
    return [MessageToDict(packet) for packet in trace.packet]


def parquet(path):
    import pyarrow.dataset

    table = pyarrow.dataset.dataset(path, partitioning="hive").to_table()
    types = {field.name: str(field.type) for field in table.schema}
    rows = table.drop_columns("wall_time").to_pylist()
    return {"types": types, "rows": [{**row, "big": str(row["big"])} for row in rows]}


def clickhouse(sql):
    import chdb

    return str(chdb.query(sql, "CSV"))


def csv(path):
    from csv import DictReader

    with open(path, newline="", encoding="utf-8") as file:
        return list(DictReader(file, strict=True))


print(json.dumps(globals()[sys.argv[1]](sys.argv[2])))
