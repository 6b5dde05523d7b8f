"""Containers and volumes, made through the Docker Engine's API."""
