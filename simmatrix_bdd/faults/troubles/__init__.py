"""The troubles that claims are made of. Each happens at one point, and then the fleet is whole again."""
