"""A language model that says what it was told to, over OpenAI's and Ollama's chat APIs."""

from .model import ScriptedModel
from .request import ModelRequest

__all__ = ["ModelRequest", "ScriptedModel"]
