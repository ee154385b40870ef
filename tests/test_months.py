"""Whatever happens to the table and the options, a run publishes nothing or moves no known row."""

import numpy as np
import pandas as pd
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import prefect_stratify as ps
from helpers import moved, people

SEEDS = st.integers(0, 99)


class Months(RuleBasedStateMachine):
    """Rows are followed by their index in `rows`, which the product never sees.

    `away` rows are absent. One that is edited or rekeyed while away has nothing to be recognised
    by, so it is forgotten here too. docs/promises.md states that limit.
    """

    @initialize(
        key=st.sampled_from([None, "id"]), by=st.sampled_from([["y"], ["income"], ["y", "city"]])
    )
    def begin(self, key, by):
        self.options = {"key": key, "by": by}
        self.rows, self.away, self.count = people(60), set(), 60
        self.names = {name: name for name in self.rows}
        self.spell, self.split, self.known = "U{:04}".format, None, {}

    def forget_the_absent(self):
        self.rows = self.rows.drop(self.away)
        self.away = set()

    @rule(count=st.integers(1, 30))
    def append(self, count):
        self.rows = pd.concat(
            [self.rows, people(count, self.count).assign(extra=0.5)[list(self.rows)]]
        )
        self.count += count

    @precondition(lambda self: len(self.rows) - len(self.away) > 40)
    @rule(seed=SEEDS, count=st.integers(1, 10))
    def delete(self, seed, count):
        self.away |= set(self.rows.sample(count, random_state=seed).index)

    @rule()
    def come_back(self):
        self.away = set()

    @rule(seed=SEEDS)
    def reorder(self, seed):
        self.rows = self.rows.sample(frac=1, random_state=seed)

    @rule(seed=SEEDS, count=st.integers(1, 20), column=st.sampled_from(["y", "income", "age"]))
    def edit(self, seed, count, column):
        rows = self.rows.drop(self.away).sample(count, random_state=seed).index
        self.rows.loc[rows, column] = "z" if column == "y" else self.rows.loc[rows, column] + 1

    @rule(spelling=st.sampled_from(["U{:04}", "u{:04}", "{:04}", "{}", "p{}x"]))
    def respell_or_replace_keys(self, spelling):
        if not self.options["key"] or spelling.lower()[0] != self.spell(0).lower()[0]:
            self.forget_the_absent()
        self.spell = spelling.format

    @rule()
    def renumber(self):
        self.forget_the_absent()
        self.rows["id"] = np.sort(self.rows.id)

    @rule(column=st.sampled_from(["id", "y", "age", "income"]))
    def rename(self, column):
        if column in self.names:
            self.names[column] += "_"

    @rule()
    def add_a_column(self):
        self.rows["extra"], self.names["extra"] = self.rows.index * 0.37, "extra"

    @rule(column=st.sampled_from(["age", "extra"]))
    def drop_a_column(self, column):
        self.forget_the_absent()
        self.names.pop(column, None)

    @rule(
        change=st.sampled_from(
            [
                {"key": None},
                {"key": "id"},
                {"key": "tag"},
                {"by": ["city", "y"]},
                {"by": ["income"], "bins": 3},
                {"method": "random"},
                {"duplicates": "together"},
                {"together": "tag"},
                {"sizes": "train=0.6,test=0.4"},
            ]
        )
    )
    def change_an_option(self, change):
        self.options |= change

    @invariant()
    def no_known_row_moves(self):
        rows = self.rows.drop(self.away).assign(id=lambda f: f.id.map(self.spell))
        table = rows[list(self.names)].rename(columns=self.names).reset_index(drop=True)
        names = {
            "by": [self.names[n] for n in self.options["by"]],
            "key": self.names.get(self.options["key"]),
        }
        try:
            self.split = ps.split(table, previous=self.split, **self.options | names)
        except ps.StratifyError as error:
            assert "`turnover`" in str(error) or "row number" in str(error)
            return
        parts = {rows.index[at]: part for part in self.split for at in self.split.indices(part)}
        assert sorted(parts) == sorted(rows.index) and not moved(self.known, parts)
        self.known |= parts


TestMonths = Months.TestCase
TestMonths.settings = settings(max_examples=60, stateful_step_count=14)
