from pathlib import Path

from chinese_ten_env.records import RecordWriter, read_records, to_arrays

FILE = Path(__file__).with_name("records-v1.jsonl")


def test_version_1_records_still_open(tmp_path):
    deal, match, forfeited, unfinished = records = list(read_records(FILE))
    assert (deal.agents, deal.result.points) == (("ann", "bo"), (55, 155))
    assert (match.rules.preset, match.rules.values["AS"], len(match.deals)) == ("main-merah", 7, 2)
    assert match.auto_capture
    assert forfeited.result.margins[forfeited.result.forfeit] == -70
    assert unfinished.result is None
    assert len(to_arrays(records)["actions"]) == sum(len(r.actions) for r in records[:3])
    RecordWriter(tmp_path / "again.jsonl").write(match)
    assert list(read_records(tmp_path / "again.jsonl")) == [match]
