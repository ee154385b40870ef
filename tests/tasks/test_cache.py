"""A cached split always equals a computed one, and the gate counts moves for itself."""

import pytest
from prefect import flow

import prefect_stratify as ps
from helpers import moved, people
from independent import on_disk
from prefect_stratify import tasks
from prefect_stratify.flows import split_dataset

JOB = {"by": "y", "key": "id"}


def test_two_destinations_with_one_history_and_other_rows_at_hand(server, tmp_path):
    def run(name, **options):
        return on_disk(split_dataset(str(source), str(tmp_path / name), **JOB, **options), "id")

    frame = people(1000)
    frame.to_parquet(source := tmp_path / "t.parquet", index=False)
    run("keys", format="assignment")
    before = run("rows")
    frame.assign(id=frame.id + 5000 * (frame.id < 300)).to_parquet(source, index=False)
    run("keys", format="assignment")
    assert not moved(before, {key % 5000: part for key, part in run("rows").items()})


def test_a_late_redraw_caches_nothing_wrong_for_another_destination(server, tmp_path):
    def tested(name, **options):
        return split_dataset(str(source), str(tmp_path / name), **JOB, **options).parts["test"].rows

    people(1000).to_parquet(source := tmp_path / "t.parquet", index=False)
    sizes = "train=0.6,test=0.4"
    assert [tested("a"), tested("b"), tested("a", sizes=sizes)] == [200] * 3
    assert [tested(name, sizes=sizes, redraw="train") for name in "aba"] == [400] * 3


def test_other_strata_are_another_key(server):
    @flow
    def states():
        spec = ps.SplitSpec(by="income")
        data = tasks.load(people(300), spec)
        strata = [
            tasks.bin_if_continuous(data, ps.SplitSpec(by="income", bins=n)) for n in (2, 3, 2)
        ]
        return [tasks.stratified_split(data, each, spec, return_state=True).name for each in strata]

    assert states() == ["Completed", "Completed", "Cached"]


@pytest.mark.parametrize("loaded_with_destination", [True, False])
def test_a_move_that_nothing_accounts_for_fails_the_gate(server, out, loaded_with_destination):
    @flow
    def tampering():
        spec = ps.SplitSpec(**JOB)
        data = tasks.load(people(520), spec, out if loaded_with_destination else None)
        strata = tasks.bin_if_continuous(data, spec)
        assignment = tasks.stratified_split(data, strata, spec, out)
        parts = assignment.parts.copy()
        parts[[0, 1]] = 1 - parts[[0, 1]]
        assignment = assignment.model_copy(update={"parts": parts})
        report = tasks.validate_proportions(data, strata, assignment, spec)
        assert report.passed != loaded_with_destination
        tasks.persist(data, assignment, report, out)

    ps.split_file(people(500), out, **JOB)
    with pytest.raises(ps.ValidationFailed, match="2 known rows would change part"):
        tampering()
    assert ps.read_manifest(out).version == 1
