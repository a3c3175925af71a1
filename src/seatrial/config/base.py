"""What all sections of the config share: no unknown keys, and values as people type them."""

from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator


def _split_names(value: Any) -> Any:
    return [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else value


def _as_text(value: Any) -> Any:
    return str(value).lower() if isinstance(value, bool) else value


Seconds = Annotated[float, Field(gt=0, le=30 * 86400)]
Names = Annotated[list[str], BeforeValidator(_split_names)]
Text = Annotated[str, BeforeValidator(_as_text)]


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return [choice for choice in get_args(annotation) if isinstance(choice, str)]
    return [choice for part in get_args(annotation) for choice in _choices(part)]


def _is_number(annotation: Any) -> bool:
    parts = get_args(annotation)
    return annotation in (int, float) or (bool not in parts and any(map(_is_number, parts[:1])))


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, data: Any) -> Any:
        """An empty key means its default, and a choice may be in any case."""
        if not isinstance(data, dict):
            return data
        tidy = {}
        for key, value in data.items():
            if field := cls.model_fields.get(key):
                if value is None:
                    continue
                if isinstance(value, bool) and _is_number(field.annotation):
                    value = str(value).lower()  # or `count: yes` would count as 1
                by_case = {choice.lower(): choice for choice in _choices(field.annotation)}
                if isinstance(value, str):
                    value = by_case.get(value.strip().lower(), value)
                elif isinstance(value, list):
                    value = [by_case.get(item.lower(), item) if isinstance(item, str) else item for item in value]
            tidy[key] = value
        return tidy
