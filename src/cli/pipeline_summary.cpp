#include "src/cli/pipeline_summary.h"

#include <fmt/format.h>

#include "analysis/memory/pipeline_time.h"
#include "analysis/simulation/rank_loads.h"
#include "src/cli/report.h"
#include "src/cli/summary.h"
#include "src/io/json.h"

namespace tidemark {
namespace {

OrderedJson ranksJson(const Simulation& simulation) {
    OrderedJson ranks = OrderedJson::array();
    for (const RankLoad& load : rankLoadsOf(simulation)) {
        std::string layers = load.layersText();
        // Columns are padded by bytes.
        for (std::size_t dash = 0; (dash = layers.find("–")) != std::string::npos;) layers.replace(dash, 3, "-");
        ranks.push_back({{"rank", ranks.size() + 1},
                         {"layers", layers},
                         {"in_flight", load.inFlight},
                         {"peak_bytes", load.peak.bytes},
                         {"at_peak", categoriesJson(load.peak.tensors)},
                         {"needed_bytes", load.use.neededBytes},
                         {"max_allocated_bytes", load.use.allocatedBytes},
                         {"max_reserved_bytes", load.use.reservedBytes},
                         {"fits", load.fits},
                         {"recomputing_seconds", load.recomputingSeconds},
                         {"exposed_seconds", load.exposedSeconds},
                         {"idle_seconds", load.idleSeconds}});
    }
    return ranks;
}

}  // namespace

OrderedJson pipelineJson(const Simulation& simulation) {
    const PipelineTimes& times = *simulation.evaluation.pipeline;
    OrderedJson stages = OrderedJson::array();
    for (const PipelineRun::Stage& stage : simulation.step().pipeline->stages) {
        const PipelineTimes::Stage& work = times.stages[stages.size()];
        stages.push_back({{"stage", stages.size() + 1},
                          {"rank", stage.rank + 1},
                          {"first_layer", stage.layers.begin},
                          {"layers", stage.layers.size()},
                          {"received_bytes", stage.receivedBytes},
                          {"forward_seconds", work.forward.seconds},
                          {"backward_seconds", work.backward.seconds}});
    }
    return {{"schedule", choiceOf(simulation.step().setup.pipelineSchedule).name},
            {"shown_rank", shownRankOf(simulation) + 1},
            {"busiest_rank", times.busiestRank + 1},
            {"bubble_seconds", times.bubbleSeconds},
            {"balanced_stage_layers", balancedStageLayers(simulation)},
            {"ranks", ranksJson(simulation)},
            {"stages", std::move(stages)}};
}

OrderedJson passesJson(const Simulation& simulation) {
    const PipelineRun& pipeline = *simulation.step().pipeline;
    const PipelineTimes& times = *simulation.evaluation.pipeline;
    OrderedJson passes = OrderedJson::array();
    for (const PipelineRun::Pass& pass : pipeline.passes) {
        const double start = times.starts[passes.size()];
        passes.push_back({{"rank", pipeline.stages[pass.stage].rank + 1},
                          {"stage", pass.stage + 1},
                          {"micro_batch", pass.microBatch + 1},
                          {"phase", nameOf(pass.phase)},
                          {"start", start},
                          {"end", start + times.stages[pass.stage].in(pass.phase).seconds},
                          {"critical", false}});
    }
    for (const int index : criticalPasses(pipeline, times)) passes[index]["critical"] = true;
    return passes;
}

std::string pipelineLine(const Simulation& simulation) {
    const Evaluation& evaluation = simulation.evaluation;
    const double bubble = evaluation.pipeline->bubbleSeconds;
    const std::vector<int> balanced = balancedStageLayers(simulation);
    return fmt::format(
        "memory is that of rank {} of {}; the busiest, rank {}, idles for {} ({:.1f}% of the step){}",
        shownRankOf(simulation) + 1, simulation.step().pipeline->ranks, evaluation.pipeline->busiestRank + 1,
        formatSeconds(bubble), bubble > 0 ? 100 * bubble / evaluation.stepSeconds : 0,
        balanced.empty() ? "" : fmt::format("; --stage-layers {} would even out the times", fmt::join(balanced, ",")));
}

std::string ranksTable(const Simulation& simulation) {
    return tableText(fmt::format("By pipeline rank ({})", choiceOf(simulation.step().setup.pipelineSchedule).label),
                     ranksJson(simulation),
                     {{"rank", "Rank"},
                      {"layers", "Layers"},
                      {"in_flight", "In flight"},
                      {"peak_bytes", "Peak"},
                      {"needed_bytes", "Needs"},
                      {"fits", "Fits"},
                      {"recomputing_seconds", "Recomputes"},
                      {"exposed_seconds", "Waits for links"},
                      {"idle_seconds", "Idles"}});
}

}  // namespace tidemark
