#include <numeric>

#include "analysis/simulation/rank_loads.h"
#include "analysis/support/text.h"
#include "src/cli/commands.h"
#include "src/cli/report.h"
#include "src/cli/summary.h"
#include "src/io/buffer_csv.h"
#include "src/io/json.h"

namespace tidemark {
namespace {

ArenaOptions arenaOptionsFor(const Options& options, ArenaOptions arena, Bytes neededAlignment) {
    if (!options.capacity.empty()) arena.capacity = parseBytes(options.capacity);
    if (!options.alignment.empty()) arena.alignment = parseBytes(options.alignment);
    if (arena.alignment > 1 << 30) refuse("the alignment is more than 1 GiB");
    arena.alignment = std::lcm(arena.alignment, neededAlignment);
    if (options.timeLimit) {
        arena.seconds = *options.timeLimit;
        arena.tolerance = 0;
    }
    return arena;
}

std::string whyItDoesNotFit(const Arena& arena, Bytes capacity, std::size_t buffers) {
    if (arena.mostAlive > capacity) return fmt::format("{} bytes are alive at once", arena.mostAlive);
    if (arena.leastHeight > capacity) return "the search has proved that none exists";
    if (buffers > mostSearchedBuffers) return "there are too many buffers to search";
    return "a longer --time-limit may find one";
}

OrderedJson buffersJson(const BufferList& list, const Arena& arena) {
    OrderedJson rows = OrderedJson::array();
    for (std::size_t index = 0; index < list.buffers.size(); ++index) {
        const Buffer& buffer = list.buffers[index];
        rows.push_back({{"id", list.ids[index]},
                        {"lower", buffer.lower},
                        {"upper", buffer.upper},
                        {"size", buffer.size},
                        {"offset", arena.offsets[index]}});
        if (!list.names.empty()) rows.back()["name"] = list.names[index];
    }
    return rows;
}

}  // namespace

int runAllocate(const Options& options) {
    std::optional<Subject> model;
    if (!squeezed(options.file).ends_with(".csv")) {
        model.emplace(options);
    } else if (!options.setup.empty() || !options.choices.empty() || !options.plan.empty()) {
        refuse("{}: a list of buffers takes no setup and no plan", options.file);
    }
    const BufferList list =
        model ? bufferListOf(model->step, shownScheduleOf(model->input)) : readBufferCsv(options.file);
    const ArenaOptions asked = arenaOptionsFor(
        options, model ? defaultArenaOptions(model->step.setup.device) : ArenaOptions{.seconds = 10}, list.alignment);
    const Arena arena = placeArena(list.buffers, asked);
    if (asked.capacity && arena.height > *asked.capacity) {
        fmt::print(stderr, "tidemark: {}: no arena fits {} bytes: {}. The lowest found is {} bytes\n",
                   printable(options.file), *asked.capacity,
                   whyItDoesNotFit(arena, *asked.capacity, list.buffers.size()), arena.height);
        return exitNothingFits;
    }
    if (!options.output.empty()) writeFile(options.output, bufferCsvText(list, arena));
    const Bytes unshared = std::accumulate(list.buffers.begin(), list.buffers.end(), Bytes{0},
                                           [](Bytes sum, const Buffer& buffer) { return sum + buffer.size; });
    if (options.json) {
        fmt::print("{}\n", jsonText({{"height_bytes", arena.height},
                                     {"lower_bound_bytes", arena.mostAlive},
                                     {"greedy_height_bytes", arena.greedyHeight},
                                     {"optimal", arena.height == arena.leastHeight},
                                     {"alignment_bytes", asked.alignment},
                                     {"unshared_bytes", unshared},
                                     {"buffers", buffersJson(list, arena)}}));
        return exitDone;
    }
    if (model) model->printTitle();
    printFact("Arena", fmt::format("{} ({} bytes){}", formatBytes(arena.height), arena.height,
                                   arena.height == arena.leastHeight ? ", the lowest possible" : ""));
    printFact("Lower bound", fmt::format("{} alive at once; the arena is {:.3f}% above it",
                                         formatBytes(arena.mostAlive), 100 * arena.gap()));
    if (arena.greedyHeight > arena.height) printFact("Greedy", formatBytes(arena.greedyHeight) + " before the search");
    printFact("Buffers", fmt::format("{}, aligned to {}; {} if none shared memory", list.buffers.size(),
                                     formatBytes(asked.alignment), formatBytes(unshared)));
    return exitDone;
}

}  // namespace tidemark
