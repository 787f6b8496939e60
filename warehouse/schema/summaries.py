"""The table that spares the views a pass over the points. It is stored like the others, but is not public."""

from runlake.warehouse.schema.tables import BOOL, DOUBLE, INT, RUN_ID, TABLES, TEXT, Column, TableSpec

SUMMARIES = TableSpec(
    "curve_summaries",
    "the finite rewards of one phase and kind of a run, with those of the other pieces of its training",
    ("run_id", "phase", "reward_kind"),
    (
        RUN_ID,
        Column("phase", TEXT, "train or eval."),
        Column("reward_kind", TEXT, "episode, mean, checkpoint or evaluation."),
        Column("is_main", BOOL, "Whether it is the curve that scores the run."),
        Column("basis", TEXT, "What it is cut into tenths by: steps, episodes, logged steps or all points."),
        Column("point_count", INT, "Its points."),
        Column("mean_reward", DOUBLE, "Their mean."),
        Column("final_reward", DOUBLE, "The mean of the last tenth."),
        Column("final_evaluation", DOUBLE, "For evaluations, the mean from nine tenths of the last step on."),
        Column("first_reward", DOUBLE, "The reward at the lowest position; of several, the earliest."),
        Column("lowest_reward", DOUBLE, "The lowest."),
        Column("highest_reward", DOUBLE, "The highest."),
        Column("highest_own_reward", DOUBLE, "The highest that is not from another piece."),
        Column("square_sum", DOUBLE, "The sum of the squared rewards."),
        Column("last_env_step", INT, "The highest env_step."),
        Column("env_step_estimated", BOOL, "Whether any env_step is an estimate."),
        Column("counts_updates", BOOL, "Whether a point has no env_step, and a step that counts updates."),
        Column("last_update", INT, "The highest such step."),
        Column("first_step", DOUBLE, "The lowest env_step or such step."),
        Column("run_jumps", BOOL, "Whether the run's reward jumps at a resume."),
        Column("tenths", "BIGINT[]", "The tenths, from 1 to 10, that have a point."),
        Column("tenth_counts", "BIGINT[]", "The number of points in each."),
        Column("tenth_means", "DOUBLE[]", "Their means."),
        Column("bin_width", DOUBLE, "It divides every round width that is wide enough for the curve."),
        Column("bins", "BIGINT[]", "The bins that have a point. Bin n ends at n widths, and bin 1 has no start."),
        Column("bin_counts", "BIGINT[]", "The number of points in each."),
        Column("bin_sums", "DOUBLE[]", "The sums of their rewards."),
    ),
)

STORED_TABLES = TABLES | {SUMMARIES.name: SUMMARIES}
