"""The base of every mapping in a contract."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        strict=True,
        use_attribute_docstrings=True,
        json_schema_extra={"patternProperties": {"^x-": {}}},
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_extensions_and_blanks(cls, data: Any) -> Any:
        """`x-` keys are the user's own, and a known key with nothing after it is as good as absent."""
        if not isinstance(data, dict):
            return data
        return {
            key: value
            for key, value in data.items()
            if not key.startswith("x-") and not (value is None and key in cls.model_fields)
        }
