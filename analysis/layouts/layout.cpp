#include "analysis/layouts/layout.h"

#include <fmt/format.h>

#include <cctype>

namespace tidemark {

int ParallelLayout::distanceTo(const ParallelLayout& other) const {
    int distance = 0;
    for (const bool differs :
         {tensor != other.tensor, context != other.context, pipeline != other.pipeline, expert != other.expert,
          replicas != other.replicas, sharding != other.sharding, stagesPerRank != other.stagesPerRank,
          microBatch != other.microBatch, context > 1 && other.context > 1 && exchange != other.exchange})
        distance += differs ? 1 : 0;
    return distance;
}

std::string ParallelLayout::degrees() const {
    if (ranks == 1) return "One device";
    std::vector<std::string> factors;
    for (const auto& [name, degree] :
         {std::pair("tensor", tensor), {"context", context}, {"pipeline", pipeline}, {"data", data()}}) {
        if (degree > 1) factors.push_back(fmt::format("{} {}", name, degree));
    }
    std::string text = fmt::to_string(fmt::join(factors, " × "));
    text.front() = static_cast<char>(std::toupper(text.front()));
    return expert > 1 ? fmt::format("{}, experts over {}", text, expert) : text;
}

std::string ParallelLayout::details() const {
    std::vector<std::string> parts;
    if (data() * context > 1) parts.emplace_back(choiceOf(sharding).label);
    if (exchange == ContextExchange::AllToAll) parts.emplace_back("all-to-all");
    if (replicas > 1) parts.push_back(fmt::format("{} replicas", replicas));
    if (stagesPerRank > 1) parts.push_back(fmt::format("{} stages a rank", stagesPerRank));
    parts.push_back(fmt::format("{} micro-batch{} of {}", microBatches, microBatches > 1 ? "es" : "", microBatch));
    return fmt::to_string(fmt::join(parts, ", "));
}

ParallelLayout layoutOf(const Setup& setup, std::int64_t batch) {
    const bool interleaved = setup.pipelineParallel > 1 && setup.pipelineSchedule == PipelineSchedule::Interleaved;
    return {setup.ranks,
            setup.tensorParallel,
            setup.contextParallel,
            setup.pipelineParallel,
            setup.expertParallel,
            setup.replicas,
            interleaved ? setup.stagesPerRank : 1,
            setup.sharding,
            batch,
            setup.accumulate,
            setup.contextParallel > 1 ? setup.contextExchange : ContextExchange::Ring};
}

Setup withDegrees(Setup setup, const ParallelLayout& layout) {
    const bool sameStages =
        layout.pipeline * layout.stagesPerRank == std::ssize(setup.stageLayers) && layout.pipeline > 1;
    if (!sameStages) setup.stageLayers.clear();
    setup.ranks = layout.ranks;
    setup.tensorParallel = layout.tensor;
    setup.contextParallel = layout.context;
    setup.pipelineParallel = layout.pipeline;
    setup.expertParallel = layout.expert;
    setup.replicas = layout.replicas;
    setup.sharding = layout.sharding;
    setup.accumulate = layout.microBatches;
    if (layout.context > 1) setup.contextExchange = layout.exchange;
    setup.stage = 0;
    setup.stagesPerRank = layout.stagesPerRank > 1 ? layout.stagesPerRank : Setup().stagesPerRank;
    if (layout.stagesPerRank > 1) {
        setup.pipelineSchedule = PipelineSchedule::Interleaved;
    } else if (setup.pipelineSchedule == PipelineSchedule::Interleaved) {
        setup.pipelineSchedule = PipelineSchedule::OneForwardOneBackward;
    }
    return setup;
}

}  // namespace tidemark
