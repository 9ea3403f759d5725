"""Games as lines of JSON: writing them, reading them, and turning them into arrays."""

from .arrays import to_arrays
from .files import RecordError, RecordWriter, read_record, read_records
from .record import Record, Recorder, Result

__all__ = [
    "Record",
    "RecordError",
    "RecordWriter",
    "Recorder",
    "Result",
    "read_record",
    "read_records",
    "to_arrays",
]
