"""Follows which delivery a piece of agent code is working on."""
