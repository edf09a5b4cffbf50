#include "analysis/options/cluster_options.h"

#include <fmt/format.h>

#include <cmath>

#include "analysis/support/error.h"
#include "analysis/support/text.h"

namespace tidemark {
namespace {

constexpr int mostPipelineRanks = 1024;

bool isPipelined(const Setup& setup) {
    return setup.pipelineParallel > 1;
}

bool isInterleaved(const Setup& setup) {
    return isPipelined(setup) && setup.pipelineSchedule == PipelineSchedule::Interleaved;
}

std::vector<int> parseStageLayers(const std::string& typed) {
    const std::string list = squeezed(typed);
    std::vector<int> counts;
    if (list.empty() || list == "even") return counts;
    for (std::size_t from = 0; from <= list.size();) {
        const std::size_t end = std::min(list.find(',', from), list.size());
        const std::optional<int> count = parseNumber<int>(std::string_view(list).substr(from, end - from));
        if (!count || *count < 0) refuse("'{}' is not a list of numbers of layers, such as 7,8,8,7", typed);
        counts.push_back(*count);
        from = end + 1;
    }
    return counts;
}

/// Ports are sold by the bit.
double parseNetworkRate(const std::string& typed) {
    std::string text = squeezed(typed);
    if (text == "usual") return 0;
    if (text.ends_with("/s")) text.resize(text.size() - 2);
    for (const std::string_view bits : {"gbit", "gbps"}) {
        if (text.ends_with(bits)) return static_cast<double>(parseBytes(text.substr(0, text.size() - 4) + "GB")) / 8;
    }
    if (typed.find("Gb") != std::string::npos) refuse("'{}' is ambiguous: write Gbit or GB", typed);
    const auto rate = static_cast<double>(parseBytes(text));
    if (rate < 1e6) refuse("'{}' is under 1 MB/s; give a unit, as in 50GB or 400Gbit", typed);
    return std::round(rate / 1e3) * 1e3;
}

std::string networkText(double rate) {
    return std::fmod(rate, 1e6) == 0 ? fmt::format("{} GB/s", rate / 1e9) : fmt::format("{:.0f}", rate);
}

}  // namespace

SetupOption pipelineEntry() {
    return countOption(&Setup::pipelineParallel, mostPipelineRanks,
                       {.name = "pipeline-parallel",
                        .label = "Pipeline parallel",
                        .help = "Ranks that each take some of the layers. --accumulate gives the micro-batches",
                        .control = SetupOption::Control::Degree,
                        .ofOneModel = true,
                        .phrase = [](const Setup& setup) {
                            return isPipelined(setup) ? fmt::format("pipeline of {}", setup.pipelineParallel) : "";
                        }});
}

SetupOption pipelineScheduleEntry() {
    using enum PipelineSchedule;
    const auto changes = [](const Setup& setup) -> std::vector<Change> {
        if (!isPipelined(setup) || setup.pipelineSchedule == OneForwardOneBackward) return {};
        return {{"The 1F1B schedule", "", Price::Nothing, [](Setup& changed) {
                     if (isInterleaved(changed)) changed.stageLayers.clear();
                     changed.pipelineSchedule = OneForwardOneBackward;
                 }}};
    };
    return choiceOption(
        &Setup::pipelineSchedule,
        {.name = "schedule",
         .label = "Schedule",
         .help = "The order of a pipeline's forward and backward passes",
         .control = SetupOption::Control::Split,
         .trainingOnly = true,
         .aliases = {{{"virtual"}, "interleaved"}, {{"afab"}, "gpipe"}},
         .matters = isPipelined,
         .phrase =
             [](const Setup& setup) { return isPipelined(setup) && setup.pipelineSchedule == GPipe ? "GPipe" : ""; },
         .changes = changes});
}

SetupOption stagesPerRankEntry() {
    constexpr int most = 64;
    return countOption(&Setup::stagesPerRank, most,
                       {.name = "stages-per-rank",
                        .label = "Stages per rank",
                        .help = "Of an interleaved pipeline; default: 2",
                        .control = SetupOption::Control::Split,
                        .matters = isInterleaved,
                        .phrase = [](const Setup& setup) {
                            return isInterleaved(setup) ? fmt::format("interleaved {} times", setup.stagesPerRank) : "";
                        }});
}

SetupOption stageLayersEntry() {
    const auto write = [](const Setup& setup) {
        if (setup.stageLayers.empty()) return SetupOption::Values();
        return SetupOption::Values{fmt::to_string(fmt::join(setup.stageLayers, ","))};
    };
    return {.name = "stage-layers",
            .label = "Stage layers",
            .help = "The layers of each stage of a pipeline, such as 7,9,9,7; default: as even as can be",
            .valueName = "N,N,...",
            .whenEmpty = "even",
            .control = SetupOption::Control::Split,
            .ofOneModel = true,
            .matters = isPipelined,
            .phrase =
                [write](const Setup& setup) {
                    return isPipelined(setup) && !setup.stageLayers.empty() ? "layers " + write(setup).front() : "";
                },
            .read = [](Setup& setup, const std::string& typed) { setup.stageLayers = parseStageLayers(typed); },
            .write = write,
            .reset = resetting(&Setup::stageLayers)};
}

SetupOption stageEntry() {
    return countOption(&Setup::stage, mostPipelineRanks,
                       {.name = "stage",
                        .label = "Show rank",
                        .help = "The pipeline rank whose memory is shown, from 1; default: the fullest",
                        .whenEmpty = "fullest",
                        .control = SetupOption::Control::Split,
                        .ofOneModel = true,
                        .matters = isPipelined,
                        .phrase = [](const Setup& setup) {
                            return isPipelined(setup) && setup.stage > 0 ? fmt::format("rank {}", setup.stage) : "";
                        }});
}

SetupOption replicasEntry() {
    const auto changes = [](const Setup& setup) -> std::vector<Change> {
        if (setup.replicas == 1) return {};
        return {{"Shard over all replicas", "", Price::Nothing, [](Setup& changed) { changed.replicas = 1; }}};
    };
    return countOption(
        &Setup::replicas, 1'000'000,
        {.name = "replicas",
         .label = "Replicas",
         .help = "Hybrid sharding: groups of data-parallel ranks that each hold all the shards",
         .control = SetupOption::Control::Degree,
         .phrase =
             [](const Setup& setup) { return setup.replicas > 1 ? fmt::format("{} replicas", setup.replicas) : ""; },
         .changes = changes});
}

SetupOption cardsPerNodeEntry() {
    return countOption(&Setup::cardsPerNode, 1'000'000,
                       {.name = "cards-per-node",
                        .label = "Per node",
                        .help = "Devices that the device's own link joins; default: 8",
                        .control = SetupOption::Control::Cluster,
                        .matters = [](const Setup& setup) { return setup.ranks > 1; },
                        .phrase =
                            [](const Setup& setup) {
                                const bool shows = setup.ranks > 1 && setup.cardsPerNode != Setup().cardsPerNode;
                                return shows ? fmt::format("{} a node", setup.cardsPerNode) : "";
                            }});
}

SetupOption networkEntry() {
    const auto hasNodes = [](const Setup& setup) { return setup.ranks > setup.cardsPerNode; };
    return {
        .name = "network",
        .label = "Network",
        .help = "What one device can send to other nodes in a second, such as 50GB or 400Gbit",
        .valueName = "RATE",
        .whenEmpty = "usual",
        .control = SetupOption::Control::Cluster,
        .matters = hasNodes,
        .phrase =
            [hasNodes](const Setup& setup) {
                const double rate = setup.networkBytesPerSecond;
                return hasNodes(setup) && rate > 0 ? fmt::format("{:.3g} GB/s between nodes", rate / 1e9) : "";
            },
        .read = [](Setup& setup, const std::string& typed) { setup.networkBytesPerSecond = parseNetworkRate(typed); },
        .write =
            [](const Setup& setup) {
                const double rate = setup.networkBytesPerSecond;
                return rate > 0 ? SetupOption::Values{networkText(rate)} : SetupOption::Values();
            },
        .reset = resetting(&Setup::networkBytesPerSecond)};
}

}  // namespace tidemark
