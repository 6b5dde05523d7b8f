"""What runs inside an agent's interpreter, before the agent does.

It is loaded under this name, without the rest of simmatrix, and imports as little as it can: whatever it imports,
the agent finds imported.
"""
