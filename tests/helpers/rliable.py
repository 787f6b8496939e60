"""Comparing the statistics over environments with the numbers that rliable gave scripts/check_rliable.py."""

THRESHOLDS = [0.25, 0.5, 1.05]
STATISTICS = [
    "select algorithm || ' ' || statistic, value, ci_low, ci_high from aggregate_scores",
    "select algorithm || ' ' || baseline, probability, ci_low, ci_high from probability_of_improvement",
    f"""select method || ' above ' || threshold, fraction, ci_low, ci_high
        from performance_profile(thresholds := {THRESHOLDS})""",
    "select method || ' at ' || env_step, iqm, ci_low, ci_high from sample_efficiency(steps := [50, 100])",
]


def halfway(score):
    """The score at step 50 of a run that has this one at step 100. It ranks the runs otherwise."""
    return (score - 0.5) ** 2


def disagreements(rows, case):
    """Load a case, and list the statistics on which the views and rliable differ."""
    for algorithm, matrix in case["scores"].items():
        for seed, scores in enumerate(matrix):
            for task, score in enumerate(scores):
                run_id = f"{algorithm}-{task}-{seed}"
                rows.run(run_id, algorithm=algorithm, environment=f"E{task}")
                rows.episodes(run_id, [10 * halfway(score) - 5, 10 * score - 5], [50, 100])
    rows.all("insert into reference_scores select distinct environment, -5, 5 from runs")
    ours = {name: numbers for query in STATISTICS for name, *numbers in rows.all(query)}
    faults = []
    for name, (point, low, high) in case["expected"].items():
        # The ends of an interval from 2,000 resamples have a standard error of 1.5% of its width, more with ties.
        # A share of runs moves in steps of one run.
        slack = 1 / (len(matrix) * len(scores)) + 1e-9 if "above" in name else 0.07 * (high - low)
        differences = [abs(a - b) for a, b in zip(ours[name], (point, low, high), strict=True)]
        if differences[0] > 1e-9 or max(differences[1:]) > slack:
            faults.append(f"{name}: {ours[name]}, but rliable has {[point, low, high]}")
    return faults
