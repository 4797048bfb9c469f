"""Reads Parquet with DuckDB and pyarrow, for the tests. Each line of input is a request, and gets one line of JSON."""

import datetime
import decimal
import json
import struct
import sys
from typing import Any

import duckdb
import pyarrow.parquet as pq

Table = tuple[dict[str, str], list[tuple[Any, ...]]]


def by_duckdb(sql: str) -> Table:
    with duckdb.connect() as db:
        # No result may depend on the session's zone.
        db.execute("SET TimeZone = 'Asia/Kathmandu'; SET threads = 2")
        result = db.sql(sql)
        if result is None:
            return {}, []
        types = dict(zip(result.columns, map(str, result.types), strict=True))
        return types, result.fetchall()


def by_pyarrow(path: str) -> Table:
    table = pq.read_table(path)
    columns = [column.to_pylist() for column in table.columns]
    return {field.name: str(field.type) for field in table.schema}, list(zip(*columns, strict=True))


def shortest_single(number: float) -> str:
    for digits in range(1, 9):
        text = f"{number:.{digits}g}"
        if abs(float(text)) <= 3.4028235e38 and struct.pack("f", float(text)) == struct.pack("f", number):
            return text
    return f"{number:.9g}"


def as_in_record(value: object, kind: str) -> str:
    if isinstance(value, str) and "json" in kind.lower():
        return value
    if isinstance(value, float) and kind.lower() == "float":
        return shortest_single(value)
    if isinstance(value, decimal.Decimal):
        return format(value, "f")
    if isinstance(value, bytes):
        value = value.hex().upper()
    elif isinstance(value, datetime.datetime):
        value = (value.astimezone(datetime.UTC) if value.tzinfo else value.replace(tzinfo=datetime.UTC)).isoformat()
    elif isinstance(value, datetime.date):
        value = value.isoformat()
    return json.dumps(value, ensure_ascii=False)


def answer(request: dict[str, str]) -> str:
    types, rows = by_duckdb(request["sql"]) if "sql" in request else by_pyarrow(request["path"])
    records = (
        ",".join(
            f"{json.dumps(name)}:{as_in_record(value, types[name])}" for name, value in zip(types, row, strict=True)
        )
        for row in rows
    )
    return f'{{"types":{json.dumps(types)},"records":[{",".join("{" + record + "}" for record in records)}]}}'


for line in sys.stdin:
    try:
        print(answer(json.loads(line)), flush=True)
    except Exception as error:  # noqa: BLE001 - the test reports it
        print(json.dumps({"error": repr(error)}), flush=True)
