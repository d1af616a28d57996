"""The part of t2t-exporter's command line that has no bearing on an export.

t2t-exporter inherits every flag of t2t-trainer, and scripts pass the two commands the same ones.
"""

import argparse

_SWITCHES = """
    as_text autotune_maximize cloud_delete_on_done cloud_mlengine cloud_skip_confirmation cloud_tpu dbgprofile
    enable_graph_rewriter eval_early_stopping_metric_minimize eval_run_autoregressive eval_use_test_set
    export_saved_model generate_data gpu_automatic_mixed_precision locally_shard_to_cpu log_device_placement
    optionally_use_dist_strat profile registry_help sync tfdbg use_guarantee_const_getter use_tpu
    use_tpu_estimator xla_compile alsologtostderr logtostderr
"""
_VALUED = """
    autotune_max_trials autotune_objective autotune_parallel_trials cloud_mlengine_master_type cloud_tpu_name
    cloud_vm_name decode_from_file decode_reference decode_to_file eval_early_stopping_metric
    eval_early_stopping_metric_delta eval_early_stopping_steps eval_steps eval_throttle_seconds
    eval_timeout_mins export_saved_model_api_version gpu_order hparams_range inter_op_parallelism_threads
    intra_op_parallelism_threads iterations_per_loop job-dir keep_checkpoint_every_n_hours keep_checkpoint_max
    local_eval_frequency log_step_count_steps master ps_gpu ps_job ps_replicas random_seed
    save_checkpoints_secs schedule std_server_protocol tmp_dir tpu_infeed_sleep_secs tpu_job_name
    tpu_num_shards train_steps warm_start_from worker_gpu worker_gpu_memory_fraction worker_id worker_job
    worker_replicas xla_jit_level log_dir stderrthreshold verbosity
"""


class _Note(argparse.Action):
    def __call__(
        self, parser: argparse.ArgumentParser, args: argparse.Namespace, _: object, flag: str | None = None
    ) -> None:
        args.trainer_flag = flag


def add_trainer_flags(parser: argparse.ArgumentParser) -> None:
    """Accepts the flags in absl's spellings. `args.trainer_flag` names one that was given, or is None."""
    switches = _SWITCHES.split()
    spellings = (
        ([f"--{name}" for name in switches], "?"),
        ([f"--no{name}" for name in (*switches, "export_as_tfhub")], 0),
        ([f"--{name}" for name in _VALUED.split()], None),
    )
    for flags, nargs in spellings:
        parser.add_argument(*flags, nargs=nargs, action=_Note, dest="trainer_flag", help=argparse.SUPPRESS)
    parser.add_argument(
        "--export_as_tfhub",
        nargs="?",
        const=True,
        type=lambda word: word.lower() not in ("false", "f", "0"),
        help=argparse.SUPPRESS,
    )
