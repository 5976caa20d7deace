"""delta-rs, which rewrites files where the others mark rows."""

import deltalake
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from engines import CannotError, Engine, Rows
from statements import Delete, DeleteListed, Purge, Query, Statement, Update, Upsert


class DeltaRs(Engine):
    def start(self) -> str:
        return deltalake.__version__

    def load(self) -> None:
        rows = ds.dataset(self.data.rows).scanner().to_reader()
        deltalake.write_deltalake(self.url, rows, partition_by=self.data.partition)

    def adopt(self) -> None:
        pass

    def attach(self) -> None:
        self.table = deltalake.DeltaTable(self.url)

    def run(self, statement: Statement) -> Rows:
        match statement:
            case Delete(where):
                self.table.delete(where)
            case Update(column, value, where):
                self.table.update({column: value}, predicate=where)
            case DeleteListed(source, key):
                self.merge(source, f"t.{key} = s.{key}").when_matched_delete().execute()
            case Upsert(source):
                merge = self.merge(source, statement.condition)
                merge.when_matched_update_all().when_not_matched_insert_all().execute()
            case Query():
                queries = deltalake.QueryBuilder().register("t", self.table)
                rows = pa.table(queries.execute(statement.sql("t")).read_all())
                return [tuple(row.values()) for row in rows.to_pylist()]
            case Purge():
                raise CannotError
        return []

    def merge(self, source: str, condition: str) -> deltalake.table.TableMerger:
        rows = pq.read_table(self.data.source(source))
        # Only a source that is held whole prunes the target.
        return self.table.merge(
            rows, condition, source_alias="s", target_alias="t", streamed_exec=False
        )


ENGINE = DeltaRs
