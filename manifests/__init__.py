"""Manifests, the Dockerfile and example configs."""
