"""Checking and converting the arguments of a tool."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ..core.errors import describe
from ..core.text import one_line
from ..core.values import Json, as_text, plain
from .conversion import classes_in, convert, evaluated
from .tools import BadArgument, ToolOptions

_MISFIT_ERRORS = (TypeError, AttributeError)
"""What Python raises when code meets a value of the wrong type."""


class ToolArguments:
    """The rules for one tool's arguments. `expected` is the signature that agents see."""

    def __init__(
        self, name: str, function: Callable[..., Any], expected: inspect.Signature, options: ToolOptions
    ) -> None:
        self._name, self._function, self._expected, self._options = name, function, expected, options

    def prepare(self, sent: Mapping[str, Json]) -> dict[str, Any]:
        """Those of the arguments that the tool gets converted. Raises `BadArgument` if one of them cannot be."""
        if not self._converts(sent):
            return {}
        converted, misfits = self._convert(sent)
        if misfits:
            raise BadArgument(f"{self._name}: {' '.join(misfits)}")
        return converted

    def explain(self, error: Exception, sent: Mapping[str, Json]) -> Exception:
        """What to raise in place of a tool's `error`: one that names the cause, if that lies in the arguments."""
        is_missing_key = isinstance(error, KeyError) and self._options.schema is not None
        if not (type(error) in _MISFIT_ERRORS or is_missing_key) or self._converts(sent):
            return error
        if misfits := self._convert(sent, strict=True)[1]:
            return BadArgument(f"{self._name}: {' '.join(misfits)} The tool raised {describe(error)}")
        if self._options.convert is None and (unconverted := [name for name in sent if name in self._classes]):
            advice = f"{self._name} got `{unconverted[0]}` as JSON; for an object, give the tool convert=True"
            return type(error)(f"{error} ({advice})")
        return error

    def _converts(self, sent: Mapping[str, Json]) -> bool:
        if self._options.convert is not None:
            return self._options.convert
        return any(sent.get(name) not in (None, []) for name in self._needed_as_objects)

    def _convert(self, sent: Mapping[str, Json], *, strict: bool = False) -> tuple[dict[str, Any], list[str]]:
        """The arguments that have a type as that type, and a sentence on each that does not fit."""
        converted, misfits = {}, []
        for name, value in sent.items():
            if name not in self._types or (value is None and self._expected.parameters[name].default is None):
                continue
            try:
                converted[name] = convert(plain(value), self._types[name], strict=strict)
            except ValueError as error:
                misfits.append(f"`{name}` cannot be {_shown(value)}: {one_line(str(error), 400)}.{self._wanted(name)}")
            except TypeError:
                continue  # No JSON is of this type, so it says nothing about the call.
        return converted, misfits or list(self._schema_misfits(sent))

    def _schema_misfits(self, sent: Mapping[str, Json]) -> Iterator[str]:
        if self._options.schema is None:
            return
        from jsonschema import Draft202012Validator, validators
        from referencing import Registry

        schema = self._options.schema["parameters"]
        # With a registry of its own, the validator fetches no reference from the network.
        validator = validators.validator_for(schema, Draft202012Validator)(schema, registry=Registry())
        for error in list(validator.iter_errors(dict(sent)))[:5]:
            place = f"`{error.json_path.removeprefix('$.')}`: " if error.path else ""
            yield f"{place}{one_line(error.message, 300)}."

    def _wanted(self, name: str) -> str:
        from .schemas import type_schema

        schema = type_schema(self._types[name])
        return f" It takes {one_line(as_text(schema), 600)}." if self._classes.get(name) or "enum" in schema else ""

    @functools.cached_property
    def _types(self) -> dict[str, Any]:
        namespace = getattr(inspect.unwrap(self._function), "__globals__", {})
        return {
            name: evaluated(each.annotation, namespace)
            for name, each in self._expected.parameters.items()
            if each.annotation is not each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        }

    @functools.cached_property
    def _classes(self) -> dict[str, list[type]]:
        return {name: classes for name, annotation in self._types.items() if (classes := classes_in(annotation))}

    @functools.cached_property
    def _needed_as_objects(self) -> set[str]:
        if not self._classes:
            return set()
        from .object_use import used_as_objects

        return used_as_objects(self._function, self._classes)


def _shown(value: Json) -> str:
    return one_line(repr(value), 80)
