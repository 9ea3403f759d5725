from tests.evaluation.helpers import cli, folder

__all__ = ["cli", "folder"]
