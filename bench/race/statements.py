"""What an engine is asked to do. Not every engine takes it as SQL."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Delete:
    where: str

    def sql(self, table: str) -> str:
        return f"DELETE FROM {table} WHERE {self.where}"


@dataclass(frozen=True)
class DeleteListed:
    """Deletes the rows whose `key` is in the view `source`."""

    source: str
    key: str

    def sql(self, table: str) -> str:
        # Not every engine takes a subquery in a DELETE.
        return (
            f"MERGE INTO {table} t USING {self.source} s ON t.{self.key} = s.{self.key}"
            " WHEN MATCHED THEN DELETE"
        )


@dataclass(frozen=True)
class Update:
    column: str
    value: str
    where: str

    def sql(self, table: str) -> str:
        return f"UPDATE {table} SET {self.column} = {self.value} WHERE {self.where}"


@dataclass(frozen=True)
class Upsert:
    source: str
    keys: tuple[str, ...]
    columns: tuple[str, ...]

    @property
    def condition(self) -> str:
        return " AND ".join(f"t.{key} = s.{key}" for key in self.keys)

    def sql(self, table: str) -> str:
        changes = ", ".join(f"{it} = s.{it}" for it in self.columns if it not in self.keys)
        values = ", ".join(f"s.{it}" for it in self.columns)
        return (
            f"MERGE INTO {table} t USING {self.source} s ON {self.condition}"
            f" WHEN MATCHED THEN UPDATE SET {changes}"
            f" WHEN NOT MATCHED THEN INSERT ({', '.join(self.columns)}) VALUES ({values})"
        )


@dataclass(frozen=True)
class Query:
    """`{t}` stands for the table."""

    text: str
    # Whether all engines have to give the same rows.
    has_answer: bool = True

    def sql(self, table: str) -> str:
        return self.text.format(t=table)


@dataclass(frozen=True)
class Purge:
    """Rewrites the files that have dead rows."""


Sql = Delete | DeleteListed | Update | Upsert | Query
Statement = Sql | Purge
