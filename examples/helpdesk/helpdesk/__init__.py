"""A helpdesk of three agents that call language models. Nothing here imports simmatrix."""
