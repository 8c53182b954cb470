"""Folders of parts, their manifests, and the runner that fills them."""
