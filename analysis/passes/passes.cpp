// buildStep: the list of passes, and those that take only a few lines.
#include "analysis/passes/passes.h"

#include <algorithm>
#include <cmath>

#include "analysis/compile/compile.h"
#include "analysis/compile/graphs.h"
#include "analysis/graph/step_calls.h"
#include "analysis/parallel/cluster.h"
#include "analysis/parallel/sharding.h"
#include "analysis/passes/chunked_loss.h"
#include "analysis/passes/execution.h"
#include "analysis/passes/fused_kernels.h"
#include "analysis/passes/head.h"
#include "analysis/passes/megatron.h"
#include "analysis/passes/precision.h"
#include "analysis/passes/quantised.h"
#include "analysis/passes/translation.h"
#include "analysis/passes/weights.h"
#include "analysis/pipeline/staging.h"
#include "analysis/placement/placement.h"
#include "analysis/pricing/cost_model.h"
#include "analysis/step/sizes.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

void startStep(Draft& draft) {
    constexpr Bytes cpuGeneratorStateBytes = 5056;
    Step& step = draft.step;
    checkMesh(step.setup);
    checkPipeline(*step.graph, step.setup);
    step.assumptions = step.graph->assumptions;
    step.regionOverhead = draft.tracer.onCuda() ? 0 : cpuGeneratorStateBytes;
    // The package counts calls and kernels anew each time that the model is entered.
    const bool counted = !step.graph->repeatsCalls;
    if (step.graph->passes > 1)
        step.target = {false, counted, counted, "in a step that enters the model more than once"};
    bindSizes(step);
    // Room that stays unused is never touched, but growing touches the whole table twice.
    step.kernels.reserve(3 * step.graph->ops.size());
    step.storages.reserve(3 * step.graph->tensors.size());
    draft.program.values = placeResidents(step, draft.tracer);
    draft.program.instructions.resize(step.graph->ops.size());
}

void applyPlacement(Draft& draft) {
    if (!isPlaced(draft.setup)) return;
    Step& step = draft.step;
    draft.wholeSymbols = step.symbols;
    placeOnRank(step, draft.tracer, draft.program, languageModelHeads(step));
    for (const TensorId id : step.graph->tensors.ids()) {
        Value resident = draft.program.values[id];
        if (resident != nullptr && resident->shape != step.shapes[id])
            changeLayout(step, resident, layoutLike({step.shapes[id], resident->strides, resident->dtype}));
    }
}

void applyFreezing(Draft& draft) {
    for (const std::string& pattern : draft.setup.freeze)
        freezeMatching(*draft.step.graph, pattern, draft.program.values);
}

void applyQuantisation(Draft& draft) {
    if (draft.setup.frozenWeights != FrozenWeights::AsTrained) quantiseFrozen(draft);
}

void applyLossChunks(Draft& draft) {
    const int chunks = draft.setup.lossChunks;
    if (chunks > mostLossChunks) refuse("the loss can have at most {} chunks", mostLossChunks);
    if (chunks > 0 && draft.setup.mode == Mode::Train) chunkLoss(draft.step, draft.program, chunks);
}

void applyFusedKernels(Draft& draft) {
    if (draft.setup.mode != Mode::Train) return;
    if (!draft.setup.fusedKernels.empty()) fuseKernels(draft);
    if (draft.setup.recipe != Recipe::Megatron) return;
    fuseAsTransformerEngine(draft);
    runAsMegatron(draft);
}

void applyAccumulation(Draft& draft) {
    if (draft.setup.accumulate < 1) refuse("the number of micro-batches must be at least 1");
    if (draft.setup.accumulate > 1 && recordsUpdates(*draft.step.graph))
        refuse("the recorded step says itself when gradients are cleared; record its micro-batches with it");
    draft.accumulation.microBatches = draft.setup.accumulate;
}

std::set<StorageId> embeddingTables(const Draft& draft) {
    std::set<StorageId> tables;
    for (const Op& op : draft.step.graph->ops) {
        if (op.type != "embedding" || op.inputs.empty()) continue;
        if (Value table = draft.program.values[op.inputs[0]]) tables.insert(table->storage);
    }
    return tables;
}

void applyOptimizer(Draft& draft) {
    const Setup& setup = draft.setup;
    UpdateRule& rule = draft.updateRule;
    rule.optimizer = setup.optimizer;
    rule.clips = setup.clipping == Clipping::TotalNorm && !recordsUpdates(*draft.step.graph);
    if (setup.recipe == Recipe::Trainer) rule.wideState = embeddingTables(draft);
    if (setup.mode != Mode::Train || setup.updateTime == UpdateTime::AfterBackward) return;
    if (recordsUpdates(*draft.step.graph)) refuse("the recorded step says itself when to update");
    if (setup.optimizer == Optimizer::None) refuse("an update in backward needs an optimizer");
    if (setup.accumulate > 1) refuse("an update in backward leaves no gradient to add up over micro-batches");
    if (rule.clips) refuse("an update in backward comes before the gradients' total norm is known; turn clipping off");
    draft.updateTime = setup.updateTime;
}

/// What sharding changes before the step is run; `shardStep` does the rest.
void prepareSharding(Draft& draft) {
    checkSharding(draft.setup);
    if (!isSharded(draft.setup)) return;
    if (draft.updateTime == UpdateTime::InBackward)
        refuse("an update in backward is modelled on one device only, without state on the host");
    if (std::ranges::count(draft.step.graph->ops, backwardCall, &Op::type) > 0)
        refuse("a step with more than one backward pass and one update is modelled on one device only");
    draft.tracer.sparseGradients = false;
    const ShardedStates sharded = shardedStatesOf(draft.setup);
    draft.accumulation.wholeGradients = !sharded.gradients || draft.setup.pipelineParallel > 1;
    UpdateRule& rule = draft.updateRule;
    if (sharded.optimizer) rule.shards = spreadOf(draft.setup, Group::Data).ranks;
    if (sharded.optimizer && draft.setup.sharder == Sharder::DeepSpeed && rule.optimizer != Optimizer::None) {
        constexpr std::int64_t subGroupSize = 1'000'000'000;
        rule.flattens = true;
        rule.freesGradients = !sharded.weights;
        rule.groupElements = sharded.weights ? subGroupSize : 0;
    }
    if (sharded.weights) draft.step.target = draft.step.target & Target::fsdp();
}

void holdResidents(Draft& draft) {
    Step& step = draft.step;
    double total = 0;
    for (Storage& storage : step.storages) {
        total += static_cast<double>(storage.bytes);
        if (total > 0x1p58) refuse("the step's tensors come to more than 256 PiB");
        const bool isState = storage.role == StorageRole::Weight || storage.role == StorageRole::OptimizerState;
        if (isState) step.modelStateBytes += storage.bytes;
        if (isState || storage.role == StorageRole::Input) storage.lastUse = draft.tracer.now() - 1;
    }
    if (!draft.accumulation.lasting) return;
    for (const StorageId id : draft.accumulation.lasting->placeholders)
        step.storages[id].lastUse = draft.tracer.now() - 1;
}

void describeTensors(Draft& draft) {
    Step& step = draft.step;
    if (!draft.wholeSymbols.empty()) step.symbols = draft.wholeSymbols;
    for (const TensorId id : step.graph->tensors.ids()) {
        Value value = draft.program.values[id];
        step.storageOf.add(value != nullptr ? value->storage : StorageId());
        step.strides.add(value != nullptr ? value->strides : Shape());
        step.dtypes.add(value != nullptr ? value->dtype : step.graph->tensors[id].dtype);
    }
}

void prepareCompiling(Draft& draft) {
    if (draft.setup.compile != Compile::None) cutGraphs(draft.step, draft.tracer);
}

void applyCompiler(Draft& draft) {
    if (draft.setup.compile != Compile::None) compileStep(draft.step, draft.tracer.graphOf);
}

void priceKernels(Draft& draft) {
    DeviceCosts(draft.setup.device).price(draft.step);
    StatedCosts().price(draft.step);
    priceRings(draft.step);
}

void roundTimes(Draft& draft) {
    for (Kernel& kernel : draft.step.kernels) kernel.seconds = std::round(kernel.seconds / tickSeconds) * tickSeconds;
}

struct NamedPass {
    std::string_view name;
    void (*run)(Draft&);
};

constexpr NamedPass stepPasses[]{
    {"sizes and residents", startStep},
    // Rewrites of the program.
    {"precision", applyPrecision},
    {"placement", applyPlacement},
    {"frozen parameters", applyFreezing},
    {"quantised weights", applyQuantisation},
    {"chunked loss", applyLossChunks},
    {"fused kernels", applyFusedKernels},
    {"compiled graphs", prepareCompiling},
    // Choices of policy.
    {"accumulation", applyAccumulation},
    {"optimizer", applyOptimizer},
    {"sharded state", prepareSharding},
    // From here on the step has kernels.
    {"execution", execute},
    {"lifetimes of residents", holdResidents},
    {"tensors", describeTensors},
    {"compiler", applyCompiler},
    {"prices", priceKernels},
    {"pipeline stages", [](Draft& draft) { stagePipeline(draft.step); }},
    {"collectives", [](Draft& draft) { shardStep(draft.step); }},
    {"state of the fullest rank", [](Draft& draft) { countStateByRank(draft.step); }},
    {"whole ticks", roundTimes},
};

}  // namespace

Step buildStep(std::shared_ptr<const Graph> graph, const Setup& setup, const PassObserver& afterEach) {
    if (graph->infersShapes) {
        return buildTranslatedStep(std::move(graph), setup,
                                   [&](std::shared_ptr<const Graph> lowered, const Setup& fixed) {
                                       return buildStep(std::move(lowered), fixed, afterEach);
                                   });
    }
    Step step{.graph = std::move(graph), .setup = setup};
    Draft draft(step);
    for (const NamedPass& pass : stepPasses) {
        pass.run(draft);
        if (afterEach) afterEach(pass.name, draft);
    }
    return step;
}

Step buildStep(std::shared_ptr<const Graph> graph, const Setup& setup) {
    return buildStep(std::move(graph), setup, {});
}

}  // namespace tidemark
