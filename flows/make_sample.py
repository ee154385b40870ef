"""Write loans.csv, the sample table. Every value in it is generated."""

from pathlib import Path

import numpy as np
import pandas as pd

rng, rows = np.random.RandomState(0), 2000
income = rng.lognormal(10.8, 0.5, rows).round(-2)
amount = (income * rng.beta(2, 6, rows)).round(-2) + 500
score = rng.normal(680, 60, rows).clip(300, 850).round()
risk = -3.4 + 4 * amount / income - (score - 680) / 55
loans = {
    "loan_id": np.arange(1, rows + 1),
    "customer_id": [f"C{number:04}" for number in rng.randint(0, 1500, rows)],
    "purpose": rng.choice(["car", "home", "study", "boat"], rows, p=[0.5, 0.35, 0.14, 0.01]),
    "income": income.astype(int),
    "amount": amount.astype(int),
    "score": score.astype(int),
    "defaulted": (rng.rand(rows) < 1 / (1 + np.exp(-risk))).astype(int),
}
pd.DataFrame(loans).to_csv(Path(__file__).with_name("loans.csv"), index=False)
