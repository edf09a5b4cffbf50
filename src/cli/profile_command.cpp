#include "src/cli/commands.h"
#include "src/cli/profile_json.h"
#include "src/io/json.h"

namespace tidemark {
namespace {

std::string sparkline(const std::vector<double>& values) {
    static constexpr std::array<std::string_view, 8> bars{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const double highest = values.empty() ? 0 : std::ranges::max(values);
    std::string line;
    for (const double value : values) line += bars[highest > 0 ? std::lround(7 * value / highest) : 0];
    return line;
}

void printTime(const OrderedJson& time, std::size_t top) {
    const OrderedJson& bound = time["bound"];
    const OrderedJson& path = time["critical_path"];
    const OrderedJson& used = time["utilisation"];
    printFact("Time",
              fmt::format("{}: {} bound by compute, {} by memory, {} by launches", shown(time, "seconds"),
                          shown(bound, "compute_share"), shown(bound, "memory_share"), shown(bound, "launch_share")));
    printFact("Critical path", fmt::format("{} through {} kernels, from {} to {}", shown(path, "seconds"),
                                           shown(path, "length"), shown(path, "first"), shown(path, "last")));
    printFact("Utilisation", fmt::format("{} of compute, {} of bandwidth; {} of memory at the peak, {} on average",
                                         shown(used, "compute_share"), shown(used, "bandwidth_share"),
                                         shown(used, "peak_capacity_share"), shown(used, "mean_capacity_share")));
    printFact("Pressure", sparkline(used["pressure"]));
    if (const OrderedJson& cache = time["cache_model"]; !cache["hit_share"].is_null()) {
        printFact("Cache (model)", fmt::format("{} of the bytes read are still in its {}", shown(cache, "hit_share"),
                                               shown(cache, "cache_bytes")));
    }
    for (const auto& [key, title] :
         {std::pair("by_type", "By operator type"), {"by_module", "By module"}, {"by_operator", "By operator"}}) {
        printTable(title, time[key],
                   {{"seconds", "Time"},
                    {"share", "Share"},
                    {"bound", "Bound"},
                    {"matrix_flops", "Matrix work"},
                    {"moved_bytes", "Moved"},
                    {"slack_seconds", "Slack"},
                    {"name", ""}},
                   top);
    }
    if (!time["fused_kernels"].empty()) {
        printTable(
            "Fused kernels", time["fused_kernels"],
            {{"seconds", "Time"}, {"share", "Share"}, {"traffic_bytes", "Traffic"}, {"places", "Places"}, {"text", ""}},
            top);
    }
    printTable("Suggestions", time["suggestions"],
               {{"seconds", "Gains"},
                {"share", "Share"},
                {"traffic_bytes", "Traffic"},
                {"held_bytes", "Held"},
                {"places", "Places"},
                {"text", ""}},
               top);
}

void printParallelism(const OrderedJson& shape, std::size_t top) {
    printFact("Parallelism",
              fmt::format("{} on average ({} of work in a span of {}), {} at the widest of {} levels",
                          shown(shape, "average"), shown(shape, "work_seconds"), shown(shape, "span_seconds"),
                          shown(shape, "maximum"), shape["levels"].size()));
    printFact("Waiting", fmt::format("{} of {} kernels can only run alone, {} join branches; levels are {} balanced",
                                     shape["barriers"].size(), shown(shape, "kernels"), shown(shape, "joins"),
                                     shown(shape, "level_balance_share")));
    printFact("Components", shown(shape, "components"));
    printTable("Dependencies", shape["dependencies"], {{"kind", ""}, {"count", "Count"}, {"bytes", "Carried"}});
    printTable("Loops and repeated blocks", shape["loops"],
               {{"trips", "Trips"},
                {"occurrences", "Places"},
                {"seconds", "Time"},
                {"carried_bytes", "Carried"},
                {"independent", "Can batch"},
                {"body", "Body"},
                {"module", "In"}},
               top);
}

void printMemory(const OrderedJson& buffers, std::size_t top) {
    const OrderedJson& reuse = buffers["in_place"];
    const OrderedJson& layout = buffers["layout"];
    printFact("In place",
              fmt::format("chains: {}, sparing {} of allocations; the peak of {} would be {}", reuse["chains"].size(),
                          shown(reuse, "saved_bytes"), shown(buffers, "peak_bytes"), shown(reuse, "peak_bytes")));
    printFact("Layout", fmt::format("free views: {}; copies: {}, taking {} and {}, of which {} could be avoided",
                                    layout["views"].size(), layout["copies"].size(), shown(layout, "seconds"),
                                    shown(layout, "copied_bytes"), shown(layout, "avoidable_bytes")));
    printTable("Allocations", buffers["patterns"], {{"pattern", ""}, {"count", "Count"}, {"bytes", "Bytes"}});
    printTable("In-place chains", reuse["chains"], {{"saved_bytes", "Spares"}, {"name", ""}}, top);
    printTable("Copies", layout["copies"], {{"bytes", "Bytes"}, {"seconds", "Time"}, {"name", ""}, {"remedy", ""}},
               top);
    printTable("Pools, with unlimited memory", buffers["pools"],
               {{"name", ""},
                {"reserved_bytes", "Reserved"},
                {"allocated_bytes", "Allocated"},
                {"hit_share", "Hits"},
                {"largest_free_bytes", "Largest free"},
                {"fragmentation_share", "Fragmentation"}});
}

}  // namespace

int runProfile(const Options& options) {
    const Subject subject(options);
    const OrderedJson json = profileJson(subject, options.json);
    if (options.json) {
        fmt::print("{}\n", jsonText(json));
        return exitDone;
    }
    subject.printTitle();
    printTime(json["time"], options.top);
    fmt::print("\n");
    printParallelism(json["parallelism"], options.top);
    fmt::print("\n");
    printMemory(json["buffers"], options.top);
    return exitDone;
}

}  // namespace tidemark
