"""A target over SQLite that keeps the Singer SDK's stock SQL sink, and so buffers and activates as target-snowflake does."""

import datetime
import decimal
import sqlite3
from typing import Any

from singer_sdk.sql import SQLConnector, SQLSink, SQLTarget

sqlite3.register_adapter(decimal.Decimal, str)
sqlite3.register_adapter(datetime.datetime, datetime.datetime.isoformat)


class Sink(SQLSink):  # type: ignore[misc]
    """Adds only what the stock sink leaves to each target: an upsert, and here no schemas."""

    connector_class = SQLConnector
    schema_name = None

    def generate_insert_statement(self, full_table_name: str, schema: dict[str, Any]) -> Any:
        return super().generate_insert_statement(full_table_name, schema).prefix_with("OR REPLACE")


class Target(SQLTarget):  # type: ignore[misc]
    name = "stock-sink"
    default_sink_class = Sink

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        # A test cannot wait for the SDK's five minutes.
        self._MAX_RECORD_AGE_IN_MINUTES = self.config.get("max_record_age_seconds", 300) / 60


if __name__ == "__main__":
    Target.cli()
