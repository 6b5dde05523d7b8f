"""The contract's JSON Schema, for editors. It knows keys and kinds of value; `simmatrix check` knows the rest."""

import json

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from .keys.fleet import Contract

SCHEMA_FILE = "simmatrix.schema.json"


class _AsWritten(GenerateJsonSchema):
    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """Without defaults: the model holds a duration in seconds, which a contract may not say."""
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def schema_text() -> str:
    schema = Contract.model_json_schema(schema_generator=_AsWritten)
    return json.dumps({"$schema": _AsWritten.schema_dialect, **schema}, indent=2, ensure_ascii=False) + "\n"
