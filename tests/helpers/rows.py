"""A DuckDB database with the nine tables and every definition, filled with rows by hand."""

import duckdb

from runlake import sql
from runlake.warehouse.catalog.definitions import UNSTORED_SUMMARIES
from runlake.warehouse.schema.tables import TABLES


def define(connection):
    """Create the views and macros over tables that already exist."""
    connection.execute("create schema if not exists internal")
    texts = sql.definitions() | {"curve_summaries": UNSTORED_SUMMARIES}
    for name in sql.in_dependency_order(texts):
        connection.execute(texts[name])


class Rows:
    def __init__(self, connection=None):
        self.connection = connection or duckdb.connect()
        for table in TABLES.values():
            columns = ", ".join(f'"{column.name}" {column.type}' for column in table.columns)
            self.connection.execute(f"create table {table.name} ({columns})")
        self.connection.execute("create table reference_scores (environment varchar, low double, high double)")
        define(self.connection)
        self.pending = {}

    def clear(self):
        self.pending.clear()
        self.connection.execute(";".join(f"truncate {name}" for name in (*TABLES, "reference_scores")))

    def add(self, table, **values):
        """Add rows. A list gives a column, and any other value is repeated. Defaults are the declared ones."""
        declared = {column.name: column.default for column in TABLES[table].columns}
        assert values.keys() <= declared.keys()
        height = max((len(value) for value in values.values() if isinstance(value, list)), default=1)
        columns = [value if isinstance(value, list) else [value] * height for value in (declared | values).values()]
        self.pending.setdefault(table, []).extend(zip(*columns, strict=True))

    def run(self, run_id, settings=None, labels=None, **values):
        """Add a finished training run. Runs with equal settings share a config_id."""
        usual = {"name": run_id, "path": run_id, "framework": "sb3", "environment": "Cart", "algorithm": "PPO"}
        usual |= {"status": "finished", "source_state": "present", "config_id": repr(sorted((settings or {}).items()))}
        self.add("runs", run_id=run_id, **usual | values)
        for key, value in (settings or {}).items():
            self.setting(run_id, key, value)
        for key, value in (labels or {}).items():
            self.add("run_attributes", run_id=run_id, kind="label", key=key, value=value)

    def setting(self, run_id, key, value, **values):
        kind = {type(None): "null", int: "int", float: "float", str: "text"}[type(value)]
        values = {"parameter": "learning_rate" if key.endswith("lr") else None, "value_type": kind} | values
        number = value if kind in ("int", "float") else None
        text = None if value is None else str(value)
        self.add("configs", run_id=run_id, key=key, value=text, value_number=number, **values)

    def episodes(self, run_id, rewards, steps=None, **values):
        numbers = list(range(1, len(rewards) + 1))
        values = {"phase": "train", "episode": numbers} | values
        self.add("episodes", run_id=run_id, reward=list(rewards), env_step=steps and list(steps), **values)

    def scored(self, run_id, score, steps=100, **values):
        """Add a run whose final reward is `score`. It has three points, since fewer are a caveat."""
        self.run(run_id, **values)
        self.episodes(run_id, [score] * 3, [steps] * 3)

    def all(self, query, *parameters):
        self._flush()
        return self.connection.execute(query, parameters or None).fetchall()

    def column(self, query, *parameters):
        return [value for (value,) in self.all(query, *parameters)]

    def one(self, query, *parameters):
        (row,) = self.all(query, *parameters)
        return dict(zip((column[0] for column in self.connection.description), row, strict=True))

    def _flush(self):
        # Literals, because a NaN among Python parameters arrives as NULL.
        for table, rows in self.pending.items():
            tuples = ", ".join(f"({', '.join(map(_literal, row))})" for row in rows)
            self.connection.execute(f"insert into {table} values {tuples}")
        self.pending.clear()


def _literal(value):
    return "null" if value is None else "'" + str(value).replace("'", "''") + "'"
