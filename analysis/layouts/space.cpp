#include "analysis/layouts/space.h"

#include <algorithm>

#include "analysis/layouts/frameworks.h"
#include "analysis/options/framework_options.h"
#include "analysis/options/option_table.h"
#include "analysis/parallel/cluster.h"
#include "analysis/step/framework.h"
#include "analysis/step/free_sizes.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

/// Ascending.
std::vector<int> divisorsOf(std::int64_t number, std::int64_t most = mostDevices) {
    std::vector<int> divisors;
    for (int each = 1; each <= std::min(number, most); ++each)
        if (number % each == 0) divisors.push_back(each);
    return divisors;
}

/// A graph without a free batch has that of its first input.
FreeSize batchOf(const Step& step) {
    const std::vector<FreeSize> sizes = freeSizesOf(step);
    if (!sizes.empty() && sizes.front().label == "batch") return sizes.front();
    const Graph& graph = *step.graph;
    const bool shaped = !graph.inputs.empty() && !step.shapes[graph.inputs.front()].empty();
    const std::int64_t rows = shaped ? std::max<std::int64_t>(1, step.shapes[graph.inputs.front()].front()) : 1;
    return {"", rows, rows, rows};
}

Setup onOneDevice(const Setup& setup) {
    Setup alone = withDegrees(setup, {});
    alone.offload.clear();
    return alone;
}

}  // namespace

ParallelLayout layoutOf(const Step& step) {
    return layoutOf(step.setup, batchOf(step).value);
}

Setup withoutLayout(const Step& step) {
    Setup setup = withDegrees(step.setup, {});
    for (const SetupOption& option : setupOptions()) {
        const bool chosen =
            option.name == "context-exchange" || (option.name == "tensor-split" && setup.recipe == Recipe::DeepSpeed);
        if (!chosen) continue;
        option.reset(setup);
        if (const std::string_view value = settingOf(setup.recipe, option.name); !value.empty())
            option.read(setup, std::string(value));
    }
    if (const FreeSize batch = batchOf(step); !batch.label.empty()) {
        setup.inputs.clear();
        setup.dims = withSize(step, batch.label, batch.min).dims;
        for (const FreeSize& size : freeSizesOf(step)) setup.dims.emplace(size.label, size.value);
    }
    return setup;
}

std::int64_t sequenceOf(const Step& step) {
    const std::vector<FreeSize> sizes = freeSizesOf(step);
    if (const auto named = std::ranges::find(sizes, "sequence", &FreeSize::label); named != sizes.end())
        return named->value;
    if (step.graph->inputs.empty()) return 0;
    const TensorId input = step.graph->inputs.front();
    return step.shapes[input].size() == 2 && !isFloating(step.dtypes[input]) ? step.shapes[input].back() : 0;
}

LayoutSpace::LayoutSpace(const std::shared_ptr<const Graph>& graph, const Setup& setup, const LayoutRequest& request)
    : request_(request), setup_(setup) {
    if (setup.mode != Mode::Train) refuse("layouts are searched for training, not for inference");
    Step whole = buildStep(graph, onOneDevice(setup));
    const FreeSize batch = batchOf(whole);
    given_ = layoutOf(setup, batch.value);
    const bool free = !request.pinned.contains("batch");
    leastBatch_ = free ? batch.min : batch.value;
    mostBatch_ = free ? batch.max : batch.value;
    sequence_ = sequenceOf(whole);
    if (!batch.label.empty()) {
        setup_.inputs.clear();
        setup_.dims = withoutLayout(whole).dims;
        setup_.dims[batch.label] = leastBatch_;
    }
    if (!request.pinned.contains("stage-layers")) setup_.stageLayers.clear();
    whole_ = baselineOf(leastBatch_ == batch.value ? std::move(whole) : buildStep(graph, onOneDevice(setup_)));
    if (!whole_->whyCannotRun().empty()) throw InputError(whole_->whyCannotRun());
    divisibility_ = divisibilityOf(whole_->step().lowered ? *whole_->step().lowered : *graph);
    const auto parameters = static_cast<double>(std::max<std::int64_t>(1, graph->parameterElements()));
    outline_ = ModelOutline(*whole_, leastBatch_, static_cast<double>(divisibility_.expertElements) / parameters);
}

std::int64_t LayoutSpace::globalBatchOn(int ranks) const {
    return request_.globalBatch > 0 ? request_.globalBatch : ranks * leastBatch_;
}

Bytes LayoutSpace::room() const {
    return request_.budget.value_or(setup_.device.poolBytes());
}

Setup LayoutSpace::setupOf(const ParallelLayout& layout) const {
    Setup setup = withDegrees(setup_, layout);
    if (const auto batch = setup.dims.find("batch"); batch != setup.dims.end()) batch->second = layout.microBatch;
    if (setup.recipe == Recipe::DeepSpeed && layout.tensor > 1 && !request_.pinned.contains("tensor-split"))
        setup.tensorSplit = TensorSplit::Nothing;
    return setup;
}

std::vector<int> LayoutSpace::choicesFor(std::string_view option, int ParallelLayout::*field,
                                         std::vector<int> all) const {
    return request_.pinned.contains(option) ? std::vector{given_.*field} : std::move(all);
}

std::vector<ParallelLayout> LayoutSpace::meshesOn(int ranks) const {
    // Attention over fewer tokens no longer hides the exchange.
    constexpr int leastTokensOnRank = 512;
    const int mostTensor = 2 * setup_.cardsPerNode, mostPipeline = std::max(1, outline_.layers);
    const std::int64_t mostContext = std::max<std::int64_t>(1, sequence_ / leastTokensOnRank);
    std::vector<ParallelLayout> meshes;
    for (const int tensor : choicesFor("tensor-parallel", &ParallelLayout::tensor, divisorsOf(ranks, mostTensor))) {
        for (const int pipeline :
             choicesFor("pipeline-parallel", &ParallelLayout::pipeline, divisorsOf(ranks, mostPipeline))) {
            for (const int context :
                 choicesFor("context-parallel", &ParallelLayout::context, divisorsOf(ranks, mostContext))) {
                if (ranks % (std::int64_t{tensor} * pipeline * context) != 0) continue;
                ParallelLayout mesh{ranks, tensor, context, pipeline};
                if (globalBatchOn(ranks) % mesh.data() != 0) continue;
                const std::vector<int> spreads = divisorsOf(std::max<std::int64_t>(1, divisibility_.experts));
                for (const int expert : choicesFor("expert-parallel", &ParallelLayout::expert, spreads)) {
                    mesh.expert = expert;
                    if (mesh.data() * context % expert != 0) continue;
                    for (const Choice<ContextExchange>& exchange : choicesOf<ContextExchange>()) {
                        mesh.exchange = exchange.value;
                        // Where only a ring can be, that needs no reason.
                        const bool allowed = request_.pinned.contains("context-exchange")
                                                 ? exchange.value == setup_.contextExchange
                                                 : exchange.value == ContextExchange::Ring ||
                                                       whyNotPlace(divisibility_, withDegrees(setup_, mesh)).empty();
                        if (context > 1 ? allowed : exchange.value == ContextExchange::Ring) meshes.push_back(mesh);
                    }
                }
            }
        }
    }
    return meshes;
}

std::vector<ParallelLayout> LayoutSpace::shardingsOf(ParallelLayout mesh) const {
    using enum Sharding;
    if (mesh.ranks == 1) return {mesh};
    const int sharers = mesh.data() * mesh.context;
    // Among ranks that share no weights, all shard alike.
    const Sharding usual = usualShardingOf(setup_.recipe);
    std::vector<Sharding> shardings = sharers == 1 ? std::vector{usual} : std::vector{Ddp, Zero1, Zero2, Zero3};
    if (request_.pinned.contains("shard")) shardings = {given_.sharding};
    // Replicas pay only by keeping the gathers of weights within fewer nodes.
    std::vector<int> replicas = divisorsOf(mesh.data());
    std::erase_if(replicas, [&](int count) {
        return count > 1 && (sharers / count < 2 || sharers / count * mesh.tensor % setup_.cardsPerNode != 0);
    });
    std::vector<ParallelLayout> layouts;
    for (const Sharding sharding : shardings) {
        mesh.sharding = sharding;
        const bool gathers = sharding == Zero3 && mesh.pipeline == 1;
        for (const int count : choicesFor("replicas", &ParallelLayout::replicas, gathers ? replicas : std::vector{1})) {
            mesh.replicas = count;
            if (sharers % (std::int64_t{count} * mesh.expert) == 0) layouts.push_back(mesh);
        }
    }
    return layouts;
}

std::vector<ParallelLayout> LayoutSpace::schedulesOf(ParallelLayout sharded) const {
    constexpr std::int64_t mostMicroBatches = 1 << 16, largestMicroBatch = 4096;
    constexpr int mostStagesOnRank = 8;
    const bool scheduled = request_.pinned.contains("schedule") || request_.pinned.contains("stages-per-rank");
    const bool interleaves = setup_.pipelineSchedule == PipelineSchedule::Interleaved;
    std::vector<int> depths{1};
    if (sharded.pipeline > 1 && (!scheduled || interleaves)) {
        if (scheduled) depths.clear();
        for (int depth = 2; depth <= std::min(mostStagesOnRank, outline_.layers / sharded.pipeline); ++depth)
            if (depth == 2 || depth == 4 || outline_.layers % (sharded.pipeline * depth) == 0) depths.push_back(depth);
    }
    if (sharded.pipeline > 1 && request_.pinned.contains("stages-per-rank")) depths = {setup_.stagesPerRank};
    if (!setup_.stageLayers.empty())
        std::erase_if(depths, [&](int depth) { return sharded.pipeline * depth != std::ssize(setup_.stageLayers); });

    const std::int64_t samples = globalBatchOn(sharded.ranks) / sharded.data();
    std::vector<ParallelLayout> layouts;
    for (const int batch : divisorsOf(samples, std::min(mostBatch_, std::max(leastBatch_, largestMicroBatch)))) {
        const std::int64_t count = samples / batch;
        if (batch < leastBatch_ || count > mostMicroBatches || count < sharded.pipeline) continue;
        if (request_.pinned.contains("accumulate") && count != given_.microBatches) continue;
        sharded.microBatch = batch;
        sharded.microBatches = static_cast<int>(count);
        for (const int depth : depths) {
            sharded.stagesPerRank = depth;
            if (depth == 1 || count % sharded.pipeline == 0) layouts.push_back(sharded);
        }
    }
    return layouts;
}

std::string LayoutSpace::whyNot(const Setup& setup) const {
    const std::string why = whyNotLayOut(setup.recipe, setup);
    return why.empty() ? whyNotPlace(divisibility_, setup) : why;
}

std::vector<LayoutCandidate> LayoutSpace::candidatesOn(int ranks, std::map<std::string, int>& setAside) const {
    if (ranks > 1) checkMesh(withDegrees(setup_, {ranks}));
    std::vector<LayoutCandidate> candidates;
    for (const ParallelLayout& mesh : meshesOn(ranks)) {
        for (const ParallelLayout& sharded : shardingsOf(mesh)) {
            for (const ParallelLayout& layout : schedulesOf(sharded)) {
                const Setup setup = setupOf(layout);
                if (const std::string why = whyNot(setup); !why.empty()) {
                    ++setAside[why];
                } else if (const Sketch sketch = sketchOf(outline_, setup, layout.microBatch, room());
                           sketch.stateBytes > static_cast<double>(room())) {
                    ++setAside["weights, gradients and optimizer state alone are too large"];
                } else {
                    candidates.push_back({layout, sketch});
                }
            }
        }
    }
    return candidates;
}

}  // namespace tidemark
