"""One run's rows, picked from the tables that `helpers.lake.read` returns."""


class RunRows:
    def __init__(self, tables, path, behavior=None):
        self.tables = tables
        runs = tables["runs"].filter(path=path)
        (self.run,) = (runs.filter(behavior=behavior) if behavior else runs).rows(named=True)

    def facts(self, *columns):
        return tuple(self.run[column] for column in columns)

    def rows(self, table, *columns):
        return self.tables[table].filter(run_id=self.run["run_id"]).select(columns).rows()

    @property
    def settings(self):
        return dict(self.rows("configs", "key", "value"))

    def attributes(self, kind):
        return {key: value for own, key, value in self.rows("run_attributes", "kind", "key", "value") if own == kind}
