"""Games as lines of JSON: writing them, reading them, and turning them into arrays."""

from .reading import RecordError, read_record, read_records, to_arrays
from .record import Record, Result
from .writing import Recorder, RecordWriter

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
