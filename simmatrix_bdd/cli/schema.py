from ..contract.schema import schema_text


def schema() -> None:
    """Print the contract's JSON Schema, for editors."""
    print(schema_text(), end="")
