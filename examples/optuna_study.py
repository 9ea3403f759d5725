"""Tune PPO with Optuna, and prune the trials that fall behind.

It needs the `train` extra and `pip install optuna`: python examples/optuna_study.py
"""

import argparse
from pathlib import Path
from typing import Any

import optuna

from chinese_ten_agents import train


def objective(trial: optuna.Trial, steps: int, out: Path) -> float:
    margins: list[float] = []

    def report(figures: dict[str, Any]) -> None:
        if figures["event"] == "evaluation":
            margins.append(figures["margin"])
            trial.report(figures["margin"], step=len(margins))
            if trial.should_prune():
                raise optuna.TrialPruned  # The run is saved first, and can be resumed.

    train(
        out=out / f"trial-{trial.number}",
        steps=steps,
        ppo={
            "muon_rate": trial.suggest_float("muon_rate", 1e-4, 1e-1, log=True),
            "entropy": trial.suggest_float("entropy", 1e-3, 1, log=True),
        },
        evaluation={"against": ["counter"], "times": 4, "snapshots": 0},
        callback=report,
    )
    return margins[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=12)
    parser.add_argument("--steps", type=int, default=400_000)
    parser.add_argument("--out", type=Path, default=Path("runs/study"))
    options = parser.parse_args()
    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=0),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=2),
    )
    study.optimize(lambda trial: objective(trial, options.steps, options.out), options.trials)
    pruned = study.get_trials(states=[optuna.trial.TrialState.PRUNED])
    print(f"Pruned {len(pruned)} of {options.trials}. Best: {study.best_params}")
    # The best of many noisy margins is too high. `evaluate` deals cards that the study never saw.
    print(f"Measure it: chinese-ten evaluate {options.out / f'trial-{study.best_trial.number}'}")


if __name__ == "__main__":
    main()
