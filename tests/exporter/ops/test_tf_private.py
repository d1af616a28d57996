"""Each private behaviour of TensorFlow that t2x relies on. Its session is what a model server runs."""

import gc
import shutil
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf.config_pb2 import ConfigProto, RunMetadata, RunOptions
from tensorflow.core.protobuf.meta_graph_pb2 import MetaGraphDef
from tensorflow.python.grappler.tf_optimizer import OptimizeGraph
from tensorflow.python.platform import tf_logging

from t2x.exporter.importers import import_model
from t2x.exporter.model.options import Options
from t2x.exporter.ops import tf_private
from t2x.exporter.ops.tracing import traced_once
from t2x.exporter.savedmodel import graph_optimizer, writer
from t2x.exporter.savedmodel.meta_graph import all_nodes, read_meta_graph
from t2x.server.model import Loader
from t2x.server.model.session import Session
from t2x.server.settings import Settings
from tests.checkpoints import T2T, t2t_request
from tests.exports import export_only
from tests.server.helpers import Probe, texts

VECTOR = tf.TensorSpec([None])
OPTIMISING = ConfigProto(graph_options={"rewrite_options": {"min_graph_nodes": -1}})  # even a tiny graph


def graph_of(compute):
    """A GraphDef that computes "y" from "x"."""
    with tf.Graph().as_default() as graph:
        tf.identity(compute(tf.compat.v1.placeholder(tf.float32, [None], "x")), "y")
    return graph.as_graph_def()


def as_run(graph_def):
    """The graph that a session runs once it has optimised this one."""
    with tf.Graph().as_default(), tf.compat.v1.Session(config=OPTIMISING) as session:
        tf.import_graph_def(graph_def, name="")
        found = RunMetadata()
        session.run("y:0", {"x:0": [1.0]}, RunOptions(output_partition_graphs=True), found)
    return found.partition_graphs[0]


def ops(nodes):
    return {node.op for node in nodes}


@pytest.mark.parametrize("inline", [True, False])
def test_a_function_can_be_kept_from_being_inlined(inline):
    assert ("Sin" in ops(as_run(graph_of(traced_once(tf.sin, inline=inline))).node)) is inline


@pytest.mark.parametrize("skipped", [True, False])
def test_grappler_passes_over_a_marked_function(skipped):
    graph_def = graph_of(traced_once(lambda x: x + tf.sin(tf.constant(2.0)), inline=False))
    [function] = graph_def.library.function
    function.attr[tf_private.SKIP_GRAPPLER].b = skipped
    meta_graph = MetaGraphDef(
        graph_def=graph_def, collection_def={"train_op": {"node_list": {"value": ["y"]}}}
    )
    [function] = OptimizeGraph(OPTIMISING, meta_graph).library.function
    assert ("Sin" in ops(function.node_def)) is skipped


@pytest.mark.parametrize("unfolded", [True, False])
def test_a_branch_can_be_kept_folded(unfolded):
    graph_def = graph_of(lambda x: tf.cond(x[0] > 0, lambda: tf.sin(x), lambda: x))
    [branch] = [node for node in graph_def.node if tf_private.is_marked(node, tf_private.UNFOLD)]
    branch.attr[tf_private.UNFOLD].b = unfolded
    assert ("Switch" in ops(as_run(graph_def).node)) is unfolded


@pytest.mark.parametrize("compiled", [True, False])
def test_a_compiled_call_is_marked(compiled):
    graph_def = graph_of(tf.function(tf.sin, autograph=False, jit_compile=compiled))
    assert any(tf_private.is_marked(node, tf_private.COMPILE) for node in graph_def.node) is compiled


def test_the_hints_that_the_optimiser_drops():
    def colocated(x):
        with tf.compat.v1.colocate_with(tf.cos(x)):
            return tf.sin(x)

    signature = tf.function(colocated, autograph=False).get_concrete_function(VECTOR)
    saved = tf.function(signature).get_concrete_function(VECTOR).graph.as_graph_def(add_shapes=True)
    [function] = saved.library.function
    assert tf_private.INPUT_SHAPES in function.attr
    hints = {name for node in function.node_def for name in node.attr}
    assert hints >= {tf_private.OUTPUT_SHAPES, tf_private.COLOCATION}


@pytest.mark.parametrize("lean", [True, False])
def test_lean_tracing_keeps_no_stacks_and_shares_only_equal_free_constants(lean):
    def compute(x):
        values = [x + 1.0, x * 1.0, tf.constant(1), tf.constant(True), tf.constant([1])]
        with tf.init_scope():
            assert tf.constant(1).numpy() == 1
        with tf.control_dependencies([x]):
            return [*values, tf.constant(1)]

    with tf_private.lean_tracing() if lean else nullcontext():
        traced = tf.function(compute, autograph=False).get_concrete_function(VECTOR)
    constants = [op for op in traced.graph.get_operations() if op.type == "Const"]
    assert len(constants) == (5 if lean else 6)
    assert [bool(op.control_inputs) for op in constants].count(True) == 1
    assert {bool(op.traceback) for op in constants} == {not lean}
    assert gc.isenabled()


def test_ops_are_looked_up_by_name():
    assert tf_private.op_definition("Timestamp").is_stateful
    assert not tf_private.op_definition("Sin").is_stateful
    assert tf_private.op_definition("Nothing") is None


def test_the_c_api_runs_a_graph_without_checking_shapes(tmp_path):
    Probe().save(tmp_path)
    session = Session(tmp_path, {"serve"}, ConfigProto())
    signature = session.signatures["serving_default"]
    [echo] = session.run({signature.inputs["x"].name: np.int32([[1]])}, [signature.outputs["x"].name])
    assert echo.tolist() == [[1]]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """An export, and the same as it was traced."""
    scratch = tmp_path_factory.mktemp("optimised")

    def keep_a_copy(folder, description):
        shutil.copytree(folder, scratch / "unoptimised")
        graph_optimizer.optimize_graph(folder, description)

    with patch.object(writer, "optimize_graph", keep_a_copy):
        spec = import_model(t2t_request(T2T / "tiny-1.6.3"))
        return export_only(["translate"], spec, scratch / "model"), scratch / "unoptimised"


def test_grappler_sees_nothing_of_a_signature_but_its_relay(folders):
    meta_graph = read_meta_graph(folders[0])
    outputs = meta_graph.signature_def["translate"].outputs.values()
    meta_graph.collection_def["train_op"].node_list.value[:] = [output.name for output in outputs]
    seen = [each.signature.name for each in OptimizeGraph(OPTIMISING, meta_graph).library.function]
    assert {name.endswith("_relay") for name in seen if "signature_wrapper" in name} == {True}


def test_only_functions_that_wait_for_no_other_run_on_one_thread(folders):
    calls = [node for node in all_nodes(read_meta_graph(folders[0])) if node.attr["executor_type"].s]
    names = {node.attr["f"].func.name for node in calls}
    assert any("run_decoder" in name for name in names)
    assert not any("search" in name for name in names)


def test_pythons_loader_takes_an_optimised_export(folders):
    loaded = tf.saved_model.load(folders[0])
    assert (
        b"tensor2tensor" in loaded.signatures["describe"](request=tf.constant([""]))["description"][0].numpy()
    )


def test_an_optimised_export_answers_as_the_unoptimised_one(folders, tmp_path):
    request = {
        "sentence": texts(
            "The cat sees {name}. A dog eats.", "<p>The <b>dog</b></p>", "the cat", "the cat", ""
        ),
        "options": texts("n_best=2", "format=html", "temperature=1&seed=3&beam_size=1", "beam_size=0", ""),
    }
    (tmp_path / "as-traced").write_text("graph_options { rewrite_options { disable_meta_optimizer: true } }")
    optimised, unoptimised = (
        Loader(Settings(enable_model_warmup=False, tensorflow_session_config_file=config))
        .load(folder)
        .predict("translate", request)
        for folder, config in zip(folders, ("", str(tmp_path / "as-traced")), strict=True)
    )
    assert optimised["count"].tolist()[:4] == [2, 1, 1, 0]
    np.testing.assert_allclose(optimised.pop("scores"), unoptimised.pop("scores"), atol=1e-5)
    np.testing.assert_equal(optimised, unoptimised)
    sizes = [(folder / "saved_model.pb").stat().st_size for folder in folders]
    assert sizes[0] < sizes[1] / 2


def test_options_pass_through_tf_nest_without_a_warning(monkeypatch):
    warnings = []
    monkeypatch.setattr(tf_logging, "log_first_n", lambda *logged: warnings.append(logged))
    assert tf.nest.map_structure(abs, Options({"raw": -1})).raw == 1
    assert not warnings
    monkeypatch.delattr(Options, "__supported_by_tf_nest__")
    tf.nest.map_structure(abs, Options({"raw": -1}))
    assert warnings
