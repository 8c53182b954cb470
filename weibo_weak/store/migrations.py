"""The details of a folder that an earlier release made, as this release would write them."""

from typing import Any

from weibo_weak.store.manifest import Manifest

_VERSION_1_NETWORKS = {"shallow": "linear", "deep": "relu"}


def current_details(manifest: Manifest) -> dict[str, Any]:
    """The stored details are left as they are, since later folders hold their fingerprint."""
    details = dict(manifest.details)
    if manifest.format_version == 1:
        if manifest.kind == "model":
            details["network"] = _VERSION_1_NETWORKS[details["network"]]
            recipe = details["recipe"]
            details["recipe"] = {**recipe, "pretrain": {**recipe["pretrain"], "ready": False}}
        elif manifest.kind == "messages":
            details["kept"] = manifest.settings["keep"]
        elif "classes" in details:
            details["classes"] = dict(details["classes"])
            details["unlabelled"] = details["classes"].pop("unlabelled")
    return details
