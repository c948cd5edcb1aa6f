"""A table of a scenario, and the errors met in reading one."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, ClassVar, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, ValidationError, model_validator
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails

from twinlift.errors import InputError, suggestion
from twinlift.kernel import Expr, is_symbolic
from twinlift.schema.merging import merged


class Table(BaseModel):
    """Parameters read from one TOML table. In a sweep, any quantity may be a symbol."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    told_apart: ClassVar[frozenset[str]] = frozenset()
    """The keys for which stating the default is not the same as leaving it out."""

    def __repr_args__(self) -> Iterator[tuple[str | None, Any]]:
        """Vehicles are kept and compared by this text, so it holds all that shapes them."""
        yield from super().__repr_args__()
        if stated := self.told_apart & self.model_fields_set:
            yield "stated", sorted(stated)

    @model_validator(mode="before")
    @classmethod
    def _normalise(cls, data: Any) -> Any:
        return cls.normalised(data) if isinstance(data, dict) else data

    @classmethod
    def normalised(cls, data: dict[str, Any]) -> dict[str, Any]:
        """Complete a vector that is given by components, and put a choice in lower case."""
        whole = dict(data)
        for name, field in cls.model_fields.items():
            partial = isinstance(data.get(name), dict) and not field.is_required()
            if partial and (sizes := [m.size for m in field.metadata if hasattr(m, "size")]):
                whole[name] = merged(written_default(field) or [0] * sizes[0], data[name], name)
            word = data.get(name)
            if isinstance(word, str) and word.lower() in get_args(field.annotation):
                whole[name] = word.lower()
        return whole


def field_unit(field: FieldInfo) -> str:
    """The SI unit that a key declares, or an empty text."""
    return next((m.unit for m in field.metadata if hasattr(m, "unit")), "")


def leaves(table: Table, at: str) -> Iterator[tuple[str, FieldInfo, Any]]:
    """The dotted key, field and value of all that is no table, in a table and those inside it."""
    for name, field in type(table).model_fields.items():
        if isinstance(value := getattr(table, name), Table):
            yield from leaves(value, f"{at}.{name}")
        else:
            yield f"{at}.{name}", field, value


def split_key(key: str, tables: Iterable[str]) -> tuple[str, list[str]]:
    """Which of these tables holds a dotted key, or an empty text; and the key's path inside it."""
    table = next((name for name in tables if f"{key}.".startswith(f"{name}.")), "")
    return table, key.split(".")[table.count(".") + 1 :]


def written_default(field: FieldInfo) -> Any:
    """A key's default as a scenario would state it. None if it is no plain value or list."""
    unit = field_unit(field)

    def written(value: Any) -> Any:
        if isinstance(value, tuple):
            items = [written(item) for item in value]
            return items if items and None not in items else None
        if isinstance(value, bool | str):
            return value
        if isinstance(value, int | float):
            return f"{value!r} {unit}" if unit else value
        return None

    return written(field.default)


def key(description: str, default: Any = ...) -> Any:
    """Declare a key, with the text for its row in the scenario reference."""
    return Field(default, description=description)


_deferred: ContextVar[list[tuple[Expr, str]]] = ContextVar("deferred")


def require(condition: Expr, cause: str) -> None:
    """Raise unless the condition holds. A symbolic condition is stored, and tested later."""
    if is_symbolic(condition):
        _deferred.get([]).append((condition, cause))
    elif not condition:
        raise ValueError(cause)


@contextmanager
def deferred_requirements() -> Iterator[list[tuple[Expr, str]]]:
    """Collect the conditions on symbols, each with its cause, from the tables read inside."""
    collected: list[tuple[Expr, str]] = []
    token = _deferred.set(collected)
    try:
        yield collected
    finally:
        _deferred.reset(token)


T = TypeVar("T", bound=Table)


def validate(model: type[T], data: object, at: str) -> T:
    """Read the table at the key `at`, or raise the most useful of its errors."""
    kept = _deferred.get([])
    before = len(kept)
    try:
        table = model.model_validate(data)
    except ValidationError as failure:
        # A misspelt key also makes the right one missing; the misspelling is the cause.
        error = min(failure.errors(), key=lambda e: e["type"] != "extra_forbidden")
        raise _explain(model, error, at) from None
    kept[before:] = [(c, f"{at}: {cause}" if at else cause) for c, cause in kept[before:]]
    return table


def read_options(model: type[T], given: Mapping[str, object]) -> T:
    """Read a function's arguments as a table. One that is None takes its default."""
    return validate(model, {name: value for name, value in given.items() if value is not None}, "")


def _explain(model: type[Table], error: ErrorDetails, at: str) -> InputError:
    path, models = [at], [model]
    for step in error["loc"]:
        path.append(str(step))
        if fields := [m.model_fields[str(step)] for m in models if step in m.model_fields]:
            models = [table for field in fields for table in tables_in(field.annotation)]
    inner = error.get("ctx", {}).get("error")
    if isinstance(inner, InputError) and not inner.file:
        return InputError(inner.cause, ".".join(filter(None, [*path, inner.key])))
    known = [name for m in models for name in m.model_fields]
    cause = {
        "extra_forbidden": f"unknown key. {suggestion(path[-1], known)}",
        "missing": "this key is required",
        "value_error": str(inner),
        "model_type": f"expected a table of keys, not {error['input']!r}",
        "tuple_type": f"expected a list, not {error['input']!r}",
    }.get(error["type"], f"{error['msg'][0].lower()}{error['msg'][1:]}")
    return InputError(cause, ".".join(filter(None, path)))


def _kinds(model: type[Table]) -> tuple[Any, ...]:
    return get_args(model.model_fields["kind"].annotation) if "kind" in model.model_fields else ()


def tables_in(annotation: Any) -> list[type[Table]]:
    """The tables that a field's type may hold."""
    if isinstance(annotation, type) and issubclass(annotation, Table):
        return [annotation]
    return [table for argument in get_args(annotation) for table in tables_in(argument)]


def table_for(annotation: Any, data: dict[str, Any]) -> type[Table] | None:
    """The table that `data` is, among those of a field's type. The first is the default kind."""
    tables = tables_in(annotation)
    return next((t for t in tables if data.get("kind") in _kinds(t)), tables[0] if tables else None)


def by_kind(*tables: type[Table]) -> PlainValidator:
    """Annotate a union of tables, so that `kind` chooses among them. The first is the default."""

    def read(data: Any) -> Table:
        kinds = {kind: table for table in tables for kind in _kinds(table)}
        default = next(iter(kinds))
        kind = data.get("kind", default) if isinstance(data, dict) else default
        return data if isinstance(data, tables) else validate(choose(kinds, kind, "kind"), data, "")

    return PlainValidator(read)


def choose(kinds: Mapping[str, type[T]], kind: object, at: str) -> type[T]:
    if not isinstance(kind, str) or kind not in kinds:
        raise InputError(f"unknown kind {kind!r}. {suggestion(str(kind), kinds)}", at)
    return kinds[kind]
