"""The exceptions that the package raises. Each message names the place and the way out."""


class WeiboWeakError(Exception):
    """Base of every error that a user can mend."""


class InputError(WeiboWeakError, ValueError):
    """A dump, a gold file or a column of texts cannot be used as it is."""


class NoWeakLabels(InputError):
    """A dump has too few cues to learn from."""


class RecipeError(WeiboWeakError, ValueError):
    """A setting is unknown or out of range."""


class StoreError(WeiboWeakError):
    """A stage or model folder is unfinished, damaged, in use, or not ours to write."""


class TrainingError(WeiboWeakError):
    """Training diverged, or a model was used before it was trained."""


class SetupError(WeiboWeakError):
    """An extra is not installed, or the cluster cannot do the job."""

    @classmethod
    def missing_extra(cls, extra: str, purpose: str) -> "SetupError":
        """The error for a feature whose optional dependencies are absent."""
        return cls(
            f"{purpose} needs the `{extra}` extra. "
            f'In a clone of weibo-weak, run: pip install ".[{extra}]"'
        )
