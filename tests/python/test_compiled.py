"""Plans under torch.compile. Most use inductor's decompositions and partitioner, but run the graphs as they are."""

import copy
import pickle
from collections import Counter

import pytest
import tidemark
import torch
from torch import nn
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._inductor.async_compile import AsyncCompile
from torch._inductor.decomposition import select_decomp_table
from torch.nn.attention.flex_attention import flex_attention
from torch.utils.checkpoint import checkpoint

import models
from oracle import bytes_left_by, compiled_plan, kernel, outcome, plan, span

CHEAP = {"backend": "aot_eager_decomp_partition"}


class Backend:
    """Notes the operators of each graph that it is given."""

    def __init__(self):
        self.graphs, self.forward, self.backward = 0, Counter(), Counter()

    def __call__(self, module, inputs):
        def noting(counts):
            def compiler(graph, _):
                names = [getattr(node.target, "__name__", "").split(".")[0] for node in graph.graph.nodes]

                def run(args):
                    counts.update(names)
                    return graph(*args)

                run._boxed_call = True
                return run

            return compiler

        self.graphs += 1
        compilers = {"fw_compiler": noting(self.forward), "bw_compiler": noting(self.backward)}
        partition = {"partition_fn": min_cut_rematerialization_partition, "decompositions": select_decomp_table()}
        return aot_autograd(**compilers, **partition, keep_inference_input_mutations=True)(module, inputs)


class Block(nn.Module):
    """Backward has no `addmm` or `sin` of its own, so each there is a recomputed one."""

    def __init__(self, breaks=False):
        super().__init__()
        self.up, self.down, self.breaks = nn.Linear(8, 16), nn.Linear(16, 8), breaks

    def forward(self, x):
        hidden = self.up(x).cumsum(-1).sin()
        if self.breaks:
            torch._dynamo.graph_break()
        return x + self.down(hidden.cumsum(-1).sin())


class Stack(nn.Module):
    def __init__(self, layers=2, breaks=False):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.ModuleList(Block(breaks) for _ in range(layers))

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return x


X = (torch.linspace(-1, 1, 32 * 8).view(32, 8),)


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def assert_close(got, expected):
    if isinstance(got, dict):
        got, expected = ({name.replace("_orig_mod.", ""): each for name, each in d.items()} for d in (got, expected))
    torch.testing.assert_close(got, expected, rtol=1e-4, atol=1e-6)


def run(model, the_plan, args=X, **options):
    """Gives what a compiled step leaves, and the back end that saw it."""
    backend = Backend()
    if the_plan:
        tidemark.apply(model, the_plan)
    return outcome(torch.compile(model, backend=backend, **options), args), backend


def by_layer(model, backend, wrap=False):
    for at, layer in enumerate(model.layers):
        if wrap:
            model.layers[at] = torch.compile(layer, backend=backend)
        else:
            layer.compile(backend=backend)
    return model


def first_sum(layer):
    return kernel(f"layers.{layer}", "cumsum")


@pytest.mark.parametrize(
    ("the_plan", "products", "sums"),
    [
        (compiled_plan(), 0, 0),
        (compiled_plan(drop=[first_sum(1)]), 0, 1),
        (compiled_plan(drop=[first_sum(1), kernel("layers.1.up", "matmul")]), 1, 1),
        (compiled_plan("layers.0", "layers.1"), 2, 4),
        (compiled_plan({"module": "layers.0", "keep": [kernel("layers.0.up", "matmul")]}), 0, 2),
        (compiled_plan({"module": "layers.0", "keep": [first_sum(0)]}), 0, 1),
        (compiled_plan(span("layers.0", "layers.1"), "layers.0"), 3, 4),
        (plan("layers.1"), 1, 2),
    ],
)
def test_backward_repeats_what_the_plan_names_and_no_more(the_plan, products, sums):
    got, backend = run(Stack(), the_plan, fullgraph=True)
    assert_close(got, outcome(Stack(), X))
    # The derivative of each of the four sums is a sum too.
    assert (backend.graphs, backend.backward["addmm"], backend.backward["cumsum"] - 4) == (1, products, sums)


def test_a_step_that_is_compiled_around_the_model():
    model, backend = Stack(), Backend()
    tidemark.apply(model, compiled_plan("layers.0"))
    step = torch.compile(lambda x: model(x).square().mean(), backend=backend, fullgraph=True)
    for _ in range(3):
        step(*X).backward()
    assert (backend.graphs, backend.backward["addmm"]) == (1, 3)
    tidemark.apply(model, compiled_plan(drop=[kernel("layers.0", "tanh")]))
    with pytest.raises(tidemark.PlanError, match=r"there is no tanh 0 in `layers\.0`"):
        step(*X)


def test_dynamic_sizes_and_later_steps_take_one_graph():
    model, backend = Stack(), Backend()
    tidemark.apply(model, compiled_plan("layers.0", drop=[first_sum(1)]))
    compiled = torch.compile(model, backend=backend, dynamic=True)
    for rows in (32, 20, 9):
        args = (X[0][:rows].clone(),)
        assert_close(outcome(compiled, args), outcome(Stack(), args))
    assert (backend.graphs, backend.backward["addmm"]) == (1, 3)


@pytest.mark.parametrize(("wrap", "compile_first"), [(False, False), (False, True), (True, False), (True, True)])
def test_layers_with_equal_plans_share_a_graph(wrap, compile_first):
    model, backend = Stack(5), Backend()
    the_plan = compiled_plan("layers.0", "layers.3", drop=[first_sum(1), first_sum(4)], mode="layers")
    if compile_first:
        by_layer(model, backend, wrap)
    tidemark.apply(model, the_plan)
    if not compile_first:
        by_layer(model, backend, wrap)
    got = outcome(model, (X[0].clone().requires_grad_(),), steps=2)
    assert_close(got, outcome(Stack(5), X, steps=2))
    assert (backend.graphs, backend.backward["addmm"], backend.backward["cumsum"]) == (3, 2 * 2, 2 * (10 + 6))


def test_more_plans_than_the_recompile_limit():
    class OwnCall(Block):
        def __call__(self, x):  # As in transformers. The compiler begins here, for every layer.
            return super().__call__(x)

    model, backend = Stack(), Backend()
    model.layers = nn.ModuleList(OwnCall() for _ in range(3))
    tidemark.apply(model, compiled_plan("layers.0", drop=[first_sum(1)], mode="layers"))
    with torch._dynamo.config.patch(recompile_limit=1):
        outcome(by_layer(model, backend, wrap=True), X)
        assert torch._dynamo.config.recompile_limit == 1
    assert (backend.graphs, backend.forward["addmm"], backend.backward["addmm"]) == (3, 6, 1)


def test_graph_breaks_within_layers():
    """The second sum of a layer lies in its second graph, which the other layer must not share."""
    expected, plain = run(Stack(3, breaks=True), None)
    model = Stack(3, breaks=True)
    got, backend = run(model, compiled_plan("layers.2", drop=[kernel("layers.1", "cumsum", 1)]))
    assert_close(got, expected)
    assert backend.backward - plain.backward >= Counter(cumsum=3, addmm=1)
    assert backend.backward["cumsum"] - plain.backward["cumsum"] == 3
    graphs = backend.graphs
    outcome(torch.compile(model, backend=backend), X)
    assert backend.graphs == graphs
    with pytest.raises(tidemark.PlanError, match="there is no cumsum 2 in"):
        run(model, compiled_plan(drop=[kernel("layers.1", "cumsum", 2)]))
    with pytest.raises(tidemark.PlanError, match="falls apart"):
        run(model, compiled_plan(span("layers.0", "layers.1")))


@pytest.mark.parametrize("mode", ["model", "layers"])
def test_one_call_of_a_shared_layer(mode):
    model, backend = Stack(1), Backend()
    model.layers.extend([model.layers[0]] * 2)
    expected = outcome(model, X)
    layers = {"layers": ["layers.0"]} if mode == "layers" else {}
    tidemark.apply(model, compiled_plan({"module": "layers.0", "call": 1}, mode=mode, **layers))
    (model if mode == "model" else model.layers[0]).compile(backend=backend)
    for _ in range(2):
        assert_close(outcome(model, X), expected)
    assert backend.backward["addmm"] == 2
    tidemark.apply(model, compiled_plan({"module": "layers.0", "call": 3}, mode=mode, **layers))
    with pytest.raises(tidemark.PlanError, match="there is no call 3"):
        model(*X)


def test_no_graph_serves_another_plan_or_another_model():
    model, other, backend = Stack(), Stack(), Backend()
    compiled, unplanned = torch.compile(model, backend=backend), torch.compile(other, backend=backend)

    def repeated(module):
        backend.backward.clear()
        outcome(module, X)
        return backend.backward["addmm"]

    assert repeated(compiled) == 0
    tidemark.apply(model, compiled_plan("layers.0"))
    assert (repeated(compiled), repeated(unplanned)) == (1, 0)
    tidemark.apply(model, compiled_plan("layers.0", "layers.1"))
    assert repeated(compiled) == 2
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert repeated(torch.compile(twin, backend=backend)) == 2
    tidemark.undo(model)
    assert repeated(compiled) == 0
    assert torch._functorch.config.joint_custom_pass is None


@pytest.mark.parametrize("strict", [False, True])
def test_a_planned_model_can_be_exported(strict):
    model = Stack()
    tidemark.apply(model, compiled_plan("layers.0"))
    assert_close(torch.export.export(model, X, strict=strict).module()(*X), Stack()(*X))


def test_a_loss_that_is_compiled_on_its_own():
    model, backend = Stack(), Backend()
    loss = torch.compile(lambda result: result.square().mean(), backend=backend)
    assert tidemark.verify(model, X, compiled_plan("layers.0"), loss=loss, compile_options=CHEAP).agrees
    assert backend.graphs == 1


def test_the_users_own_joint_pass_still_runs():
    seen = []
    with torch._functorch.config.patch(joint_custom_pass=lambda graph, _: seen.append(graph) or graph):
        assert run(Stack(), compiled_plan("layers.0"))[1].backward["addmm"] == 1
    assert len(seen) == 1


def test_within_the_models_own_checkpoint():
    class Checkpointed(Stack):
        def forward(self, x):
            return self.layers[1](checkpoint(self.layers[0], x, use_reentrant=False))

    got, backend = run(Checkpointed(), compiled_plan(drop=[first_sum(0), first_sum(1)]), fullgraph=True)
    assert_close(got, outcome(Stack(), X))
    assert backend.backward["cumsum"] == 4 + 3


DROPOUTS = [kernel(f"{n}.3", op) for n in (0, 1) for op in ("dropout", "dropout_mask")]
NORMS = [kernel("0.0", "matmul"), kernel("0.1", "batch_norm"), kernel("0.2", "gelu")]


def small_mlp():
    model, args = models.mlp()
    return model[:2], args


@pytest.mark.parametrize("backend", ["aot_eager", "aot_eager_decomp_partition"])
def test_draws_and_running_statistics_are_those_without_a_plan(backend):
    def trained(the_plan):
        model, args = small_mlp()
        tidemark.apply(model, the_plan)
        model.compile(backend=backend)
        return outcome(model, args, steps=2), bytes_left_by(lambda: model(*args))

    expected, plain = trained(compiled_plan())
    for the_plan in (compiled_plan(drop=NORMS + DROPOUTS), compiled_plan("0", "1")):
        got, held = trained(the_plan)
        assert_close(got, expected)
        assert held < 0.7 * plain


def test_inductor_draws_alike_and_caches_no_plan(monkeypatch):
    """The graphs on disk from the first run must not serve the second, nor the reverse."""
    monkeypatch.setattr(torch._inductor.config, "compile_threads", 1)

    def trained(the_plan):
        torch.compiler.reset()
        torch.manual_seed(0)
        model, args = (
            nn.Sequential(nn.Linear(32, 256), nn.Dropout(), nn.GELU(), nn.Linear(256, 1)),
            (torch.ones(64, 32),),
        )
        if the_plan:
            tidemark.apply(model, the_plan)
        compiled = torch.compile(model)
        return outcome(compiled, args), bytes_left_by(lambda: compiled(*args))

    (expected, plain), (got, held), (_, again) = trained(None), trained(compiled_plan("")), trained(None)
    assert_close(got, expected)
    assert held < 0.05 * plain
    assert again == plain


class Conditioned(nn.Module):
    """As in a diffusion model, each layer adds to the gradient of one embedding."""

    def __init__(self):
        super().__init__()
        self.embed = nn.Linear(8, 8)
        self.shifts = nn.ModuleList(nn.Linear(8, 8) for _ in range(14))
        self.layers = nn.ModuleList(nn.Sequential(nn.Linear(8, 64), nn.GELU(), nn.Linear(64, 8)) for _ in range(14))

    def forward(self, x, time):
        embedding = self.embed(time)
        for shift, layer in zip(self.shifts, self.layers, strict=True):
            x = x + layer(x + shift(nn.functional.silu(embedding))[:, None])
        return x


def test_inductor_keeps_the_order_that_the_plan_counts_on(command, monkeypatch, tmp_path):
    """Generated kernels allocate nothing, so the peak is the same without building them."""
    monkeypatch.setattr(AsyncCompile, "cpp_pybinding", lambda *_: lambda *_: None)
    monkeypatch.setattr(torch._inductor.config, "compile_threads", 1)
    monkeypatch.setattr(torch._inductor.config, "fx_graph_cache", False)
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    model, args = Conditioned(), (torch.ones(8, 512, 8), torch.ones(8, 8))
    graph, the_plan = tidemark.capture(model, args, tmp_path / "model.pt2"), tmp_path / "plan.json"
    predicted = command("plan", graph, "--compile=model", "--budget=30%", "-o", the_plan)["peak_bytes"]
    with tidemark.apply(model, the_plan):
        # Its own reordering mends so small a model, but not a real one.
        measured = tidemark.measure(model, args, compile_options={"options": {"reorder_for_peak_memory": False}})
    assert measured.peak_bytes == pytest.approx(predicted, rel=0.1)


def test_a_kernel_that_reads_an_updated_buffer_is_not_repeated():
    class Drifting(nn.Linear):
        def __init__(self):
            torch.manual_seed(0)
            super().__init__(8, 8)
            self.register_buffer("offset", torch.ones(8))

        def forward(self, x):
            result = (super().forward(x) + self.offset).sin()
            self.offset.add_(1)
            return result

    assert_close(run(Drifting(), compiled_plan(""))[0], outcome(Drifting(), X))
    with pytest.raises(tidemark.PlanError, match="add 0 in the model cannot be dropped"):
        run(Drifting(), compiled_plan(drop=[kernel("", "add")]))
    with pytest.raises(tidemark.PlanError, match="there is no add 1"):
        run(Drifting(), compiled_plan(drop=[kernel("", "add", 1)]))


def test_dead_kernels_in_place_kernels_and_upsampling_are_counted():
    class Odd(nn.Linear):
        def forward(self, x):
            x.cumsum(0)
            x = super().forward(x).cumsum(1).relu_()
            return nn.functional.interpolate(x[None], scale_factor=2).cumsum(1).sin()

    drop = [kernel("", "cumsum", 1), kernel("", "relu"), kernel("", "upsample_nearest1d"), kernel("", "cumsum", 2)]
    assert run(Odd(8, 8), compiled_plan(drop=drop))[1].backward["cumsum"] == 2 + 2


def test_flex_attention(monkeypatch):
    """It has no backward kernel for a CPU, but the graphs can be run as they are."""
    monkeypatch.setattr("torch.nn.attention.flex_attention._validate_device", lambda *_: None)

    class Attention(nn.Linear):
        def forward(self, x):
            heads = super().forward(x)[None, None]
            return (flex_attention(heads, heads, heads, lambda score, *_: score * 0.5) * 2).sin()

    model = Attention(8, 16)
    expected, plain = run(model, compiled_plan())
    got, backend = run(model, compiled_plan(drop=[kernel("", "attention"), kernel("", "mul")]))
    assert_close(got, expected)
    assert (plain.backward["flex_attention"], backend.backward["flex_attention"]) == (0, 1)
    with pytest.raises(tidemark.PlanError, match="there is no mul 1"):
        run(model, compiled_plan(drop=[kernel("", "mul", 1)]))


def test_a_language_model_with_a_chunked_loss():
    def trained(the_plan):
        model, args = models.llama()
        del model.lm.model.layers[1:]
        tidemark.apply(model, the_plan)
        model.compile(fullgraph=True, **CHEAP)
        left = outcome(model, args)
        with torch.compiler.set_stance("fail_on_recompile"):
            return left, bytes_left_by(lambda: model(*args))

    (expected, plain), (got, held) = (
        trained(compiled_plan()),
        trained(compiled_plan("lm.model.layers.0", loss_chunks=2)),
    )
    assert_close(got, expected)
    assert held < 0.3 * plain


@pytest.mark.parametrize(
    ("the_plan", "how", "message"),
    [
        (compiled_plan("layers.0"), None, "made with `--compile model`, but the model runs eagerly"),
        (compiled_plan(), "layers", "the model runs eagerly"),
        (compiled_plan(mode="layers"), None, r"`layers\.0` runs eagerly"),
        (compiled_plan("layers.0", mode="layers"), "model", "are in one graph"),
        (compiled_plan("layers.0"), "eager", "needs a back end that partitions"),
        (compiled_plan("unused"), "model", "`unused` is never called"),
        (plan(drop=[first_sum(0)]), "model", "Plan with `--compile model`"),
        (plan(span("layers.0", "layers.1")), "layers", "made for an eager step"),
        (plan("layers.0", predicted={"peak_bytes": 1}), "model", "made for an eager step"),
        (plan("layers.0", predicted={"peak_bytes": 1}), "layers", "made for an eager step"),
    ],
)
def test_a_plan_that_would_not_keep_its_peak_is_refused(the_plan, how, message):
    model = Stack()
    model.unused = nn.Linear(1, 1)
    tidemark.apply(model, the_plan)
    if how == "layers":
        by_layer(model, Backend())
    elif how:
        model.compile(backend=Backend() if how == "model" else how)
    with torch.no_grad():
        assert_close(model(*X), Stack()(*X))
    for _ in range(2):
        with pytest.raises(tidemark.PlanError, match=message):
            model(*X)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"setup": []}, '"version": 3 goes with'),
        ({"version": 2}, '"version": 3 goes with'),
        ({"setup": [["compile", "all"]]}, "not `all`"),
        ({"offload": [first_sum(0) | {"during": {"module": "layers.1"}}]}, "cannot have `offload`"),
        ({"layers": ["layers.0"]}, "`layers` is a list"),
        ({"setup": [["compile", "layers"]], "layers": ["layers.7"]}, r"no module `layers\.7`"),
    ],
)
def test_malformed_plans(fields, message):
    with pytest.raises(tidemark.PlanError, match=message):
        tidemark.apply(Stack(), compiled_plan() | fields)


@pytest.mark.parametrize("mode", ["model", "layers"])
def test_verify_and_measure_compile_as_the_plan_says(mode):
    model, the_plan = Stack(3), compiled_plan("layers.0", "layers.1", mode=mode)
    args = (X[0].repeat(64, 1).requires_grad_(),)
    report = tidemark.verify(model, args, the_plan, compile_options=CHEAP)
    assert report.agrees
    assert report.planned.peak_bytes < 0.8 * report.plain.peak_bytes
    assert not any("_compiled_call_impl" in vars(module) or "_tidemark" in vars(module) for module in model.modules())
    with tidemark.apply(model, the_plan):
        assert tidemark.measure(model, args, compile_options=CHEAP).peak_bytes == report.planned.peak_bytes
    with pytest.raises(tidemark.PlanError, match="runs eagerly"):
        tidemark.verify(model, args, the_plan, compile="none")


@pytest.mark.parametrize(("error", "verdict"), [(1e-6, "the same within rounding"), (1e-2, "DIFFERS")])
def test_verify_tells_rounding_from_a_wrong_gradient(error, verdict):
    model = Stack()
    model.layers[0].up.bias.register_hook(lambda gradient: gradient * (1 + error * changes(model)))

    def changes(model):
        return len(vars(model)["_tidemark"].site.plan.regions)

    report = tidemark.verify(model, X, compiled_plan("layers.0"), compile_options=CHEAP)
    assert report.identical is False
    assert verdict in str(report)
