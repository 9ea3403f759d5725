from pathlib import Path

from chinese_ten_env.records import read_records
from chinese_ten_env.records.record import encode

FILE = Path(__file__).with_name("records-v2.jsonl")


def test_version_2_records_still_open():
    by_deals, between_deals = list(read_records(FILE))
    assert (by_deals.win_by, by_deals.result.points, by_deals.winners) == (
        "deals",
        (311, 319),
        (0,),
    )
    assert (len(between_deals.deals), between_deals.match_length) == (1, 3)
    assert (between_deals.result, between_deals.winners) == (None, ())


def test_a_record_is_written_in_the_lowest_version_that_holds_it():
    for file in FILE, FILE.with_name("records-v1.jsonl"):
        assert b"".join(map(encode, read_records(file))) == file.read_bytes()
