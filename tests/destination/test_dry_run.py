"""A dry run tells what the real one would do, and touches nothing."""

import pytest

import prefect_stratify as ps
from helpers import command, people
from runs import OPTIONS, files_in


def state(out):
    return out.exists() and {name: (out / name).stat().st_mtime_ns for name in files_in(out)}


@pytest.mark.parametrize("format", ["parquet", "csv", "assignment"])
def test_it_gives_the_real_runs_manifest_without_files(out, format):
    nights = [
        (people(300), {}),
        (people(300), {}),
        (people(400, 20), {}),
        (people(400, 20), {"keep": 1}),
        (people(100, 20), {"accept": 3}),
        (people(400), {"sizes": "train=0.5,test=0.5", "redraw": "train"}),
        (people(400), {"seed": 3, "restart": True}),
    ]
    for rows, change in nights:
        before, job = state(out), OPTIONS | change | {"format": format}
        dry = ps.split_file(rows, out, dry_run=True, **job)
        assert state(out) == before and dry.files() == []
        real = ps.split_file(rows, out, **job)
        assert (dry.version, dry.report, dry.rows) == (real.version, real.report, real.rows)
        assert [p.rows for p in dry.parts.values()] == [p.rows for p in real.parts.values()]


@pytest.mark.parametrize(
    "change", [{"where": "id < 0"}, {"seed": 1}, {"method": "random", "tolerance": 0}, {"by": "z"}]
)
def test_it_raises_what_the_real_run_would(out, change):
    ps.split_file(people(300), out, **OPTIONS)
    errors = []
    for dry_run in (True, False):
        with pytest.raises(ps.StratifyError) as caught:
            ps.split_file(people(700), out, dry_run=dry_run, **OPTIONS | change)
        errors.append((type(caught.value), str(caught.value)))
    assert errors[0] == errors[1]


def test_it_repairs_nothing(out):
    first = ps.split_file(people(300), out, **OPTIONS)
    (out / first.files()[0].path).unlink()
    before = state(out)
    assert ps.split_file(people(300), out, dry_run=True, **OPTIONS).version == 1
    assert state(out) == before


def test_the_command(tmp_path, out):
    people(300).to_csv(tmp_path / "t.csv", index=False)
    run = command("split", tmp_path / "t.csv", out, "--by", "y", "--dry-run", "--direct")
    assert run.stdout.endswith("Dry run of version 1. Nothing was written.\n") and not out.exists()
