#pragma once

#include <memory>
#include <string>
#include <vector>

#include "analysis/graph/graph.h"
#include "analysis/step/bound.h"
#include "analysis/step/setup.h"
#include "analysis/step/side_run.h"
#include "analysis/step/target.h"
#include "analysis/step/work.h"

namespace tidemark {

struct Compilation;
struct PipelineRun;

using StorageId = Id<struct StorageTag>;

/// Kernel times are whole multiples of this, about a picosecond, so that they add up the same in any order.
inline constexpr double tickSeconds = 0x1p-40;

enum class Phase : std::uint8_t { Forward, Backward, Update };

std::string_view nameOf(Phase phase);   ///< "forward"
std::string_view labelOf(Phase phase);  ///< "Forward"

enum class StorageRole : std::uint8_t {
    Weight,  ///< Parameters, buffers and constants.
    Input,
    OptimizerState,  ///< With master weights.
    Gradient,        ///< Of a parameter.
    Activation,      ///< Made by the forward pass. Only these depend on the plan.
    Temporary,       ///< Made by the backward pass or the update.
};

/// One allocation. All views of it, and all in-place results, are the same storage.
struct Storage {
    Bytes bytes = 0;
    StorageRole role = StorageRole::Temporary;
    DType dtype = DType::Float32;
    Shape shape;
    TensorId tensor;   ///< The graph's tensor that it holds, or the parameter that it serves; may be none.
    int creator = -1;  ///< The kernel that allocates it; -1 if it is there before the step.
    /// The last kernel during which it must exist, whatever the plan. For an activation that is a forward kernel:
    /// what backward needs is in Step::saves.
    int lastUse = -1;
    /// For a tensor that Python holds beyond the forward pass, and that is therefore no Activation: the last kernel
    /// that a recomputed copy of it lives to see. Otherwise -1.
    int lastForwardUse = -1;
    std::vector<int> writers;  ///< Later kernels that change it in place.
    bool onHost = false;
    std::string note;  ///< What it is, if neither a tensor nor its kernel says.
    bool precedesRepeats =
        false;  ///< Also there for whatever is recomputed just before its creator, as gathered weights are.
    bool ofExperts = false;  ///< A weight of which expert parallelism gives each rank another part.
    int rank = 0;            ///< Of a pipeline: the one that holds it.
};

/// One launch of work. Views are not kernels.
struct Kernel {
    std::string_view name;    ///< As PyTorch's profiler shows it: "addmm", "threshold_backward".
    std::string_view family;  ///< How plans name it, alike on every device: "matmul", "batch_norm", "mul".
    Phase phase = Phase::Forward;
    OpId op;  ///< The operator that it runs or differentiates; none for the loss's sum and the update.
    std::vector<StorageId> reads;
    std::vector<StorageId> outputs;  ///< Newly allocated.
    StorageId writes;                ///< Changed in place; also among `reads`.
    double matrixFlops = 0;          ///< Matrix products, convolutions and attention; two per multiply-add.
    Bytes bytesMoved = 0;
    Bytes workspace = 0;       ///< Scratch that it allocates and frees while it runs.
    double executedShare = 1;  ///< This and the next three are its rule's `Work`, for a CostModel.
    Engine engine = Engine::Matrix;
    Access access = Access::Direct;
    DType computed = DType::Float32;
    double seconds = 0;            ///< From a CostModel.
    double arithmeticSeconds = 0;  ///< What its matrix work alone would take, by the roofline.
    bool random = false;
    bool opaque = false;        ///< Stands for work that we cannot name at run time, so no plan may single it out.
    bool crossesUnits = false;  ///< Weights are sharded, and a layer that gathers others reads its output.
    bool measured = false;      ///< `seconds` comes from a trace, not from the roofline.
    bool elementwise = false;
    /// Bit i is set if the kernel could write its result over `reads[i]`: they lie alike, element for element.
    std::uint8_t overwritable = 0;
    bool redone = false;  ///< A backward kernel that repeats forward work whatever the plan, as in a chunked loss.
    Bound bound = Bound::Stated;  ///< By the roofline, even where `seconds` is measured.
    int rank = 0;                 ///< Of a pipeline: the one that runs it.
};

/// Autograd keeping one tensor for one backward node.
struct Save {
    StorageId storage;
    OpId op;
    int after = 0;  ///< How many kernels have run when it is saved. Inputs are saved before their kernel runs.
    Range use;      ///< The backward kernels of the node; empty if the node never runs.
    /// For a node that the loss does not depend on: the last kernel during which a tensor of its branch, and so the
    /// node, is alive. Otherwise -1.
    int unusedUntil = -1;
};

/// What the step's kernels and saves are within one module call.
struct CallExtent {
    Range kernels;  ///< Forward kernels.
    Range saves;
    std::vector<StorageId> inputs;  ///< Activations that it takes from earlier kernels.
};

/// One step of PyTorch without checkpoints: forward stretches, each followed by a backward pass, and the update
/// within or after those. With gradient accumulation it is the last micro-batch.
struct Step {
    std::shared_ptr<const Graph> graph;
    /// For a graph that infers its shapes, the ATen graph that it became at these sizes. Ids here are `graph`'s.
    std::shared_ptr<const Graph> lowered;
    Setup setup;
    std::vector<std::int64_t> symbols;  ///< The value bound to each of the graph's symbols.
    Table<TensorId, Shape> shapes;
    Table<TensorId, Shape> strides;
    Table<TensorId, DType> dtypes;
    Table<TensorId, StorageId> storageOf;  ///< None for a folded constant.

    Table<StorageId, Storage> storages;
    std::vector<Kernel> kernels;
    /// From the first stretch of each to the end of its last, so they may overlap: `Kernel::phase` says what a kernel
    /// is.
    Range forward, backward;
    std::vector<Range> backwardPasses;  ///< In order, with the updates that run within them.
    Range update;                       ///< What is left of it when everything else has run.
    std::vector<Save> saves;            ///< In forward order, so each backward pass uses them in reverse order.
    std::vector<SideRun> sideRuns;
    Table<CallId, CallExtent> calls;
    std::shared_ptr<const Compilation> compilation;  ///< Null in eager mode.
    std::shared_ptr<const PipelineRun> pipeline;     ///< Null without one. The step has all its stages.

    Target target;  ///< What a plan may have under this setup.
    Bytes parameterBytes = 0;
    Bytes modelStateBytes = 0;  ///< One device's weights, gradients and optimizer state, as the ZeRO paper counts them.
    Bytes hostBytes = 0;        ///< The most that it has on the host, without a plan.
    Bytes regionOverhead = 0;   ///< The random-generator state that each checkpoint holds on the device.
    std::vector<std::string> unmodelledOps;  ///< Operator types that were estimated conservatively.
    std::vector<std::string> assumptions;    ///< The graph's, and those that this setup adds.

    /// For people: "layers.3.mlp.act_fn: silu", "gradient of lm_head.weight".
    std::string label(StorageId storage) const;
    /// "4 × 512 × 64"; empty for a buffer that is only so many bytes, such as a layer's gathered weights.
    std::string shapeLabel(StorageId storage) const;
    /// The innermost module call of a kernel; the root for kernels of no operator.
    CallId callOf(int kernel) const;
    /// False for -1, the creator of what is there before the step.
    bool isForward(int kernel) const { return kernel >= 0 && kernels[kernel].phase == Phase::Forward; }
    /// Whether no backward pass begins before the last forward stretch has ended.
    bool hasOneRound() const { return forward.end <= backward.begin; }
};

/// Binds the setup, lowers every operator to kernels and differentiates. Throws InputError for an impossible setup.
Step buildStep(std::shared_ptr<const Graph> graph, const Setup& setup);

}  // namespace tidemark
