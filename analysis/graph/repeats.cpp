#include "analysis/graph/repeats.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>

#include "analysis/graph/scopes.h"
#include "analysis/support/text.h"

namespace tidemark {
namespace {

using Tokens = std::vector<std::size_t>;

struct Repeat {
    Range ops;
    int period = 0;
};

bool readsWeights(const Graph& graph, const Op& op) {
    return std::ranges::any_of(op.inputs, [&](TensorId id) { return graph.tensors[id].role == TensorRole::Parameter; });
}

/// The commonest distances between equal stretches of operators. Trying every period would take quadratic time.
std::vector<int> likelyPeriods(const Tokens& tokens) {
    constexpr std::size_t mostPerWidth = 24;
    std::vector<int> periods;
    for (const int width : {1, 4, 16, 64}) {
        std::unordered_map<std::size_t, int> lastAt;
        std::map<int, int> votes;
        for (int at = 0; at + width <= std::ssize(tokens); ++at) {
            const std::size_t stretch =
                std::accumulate(&tokens[at], &tokens[at] + width, std::size_t{0},
                                [](std::size_t hash, std::size_t token) { return hash * 1000003 + token; });
            const auto [last, fresh] = lastAt.try_emplace(stretch, at);
            if (!fresh && at - last->second > 1) ++votes[at - last->second];
            last->second = at;
        }
        std::vector<std::pair<int, int>> ranked(votes.begin(), votes.end());
        std::ranges::stable_sort(ranked, std::greater(), &std::pair<int, int>::second);
        ranked.resize(std::min(ranked.size(), mostPerWidth));
        for (const auto& [period, count] : ranked) periods.push_back(period);
    }
    std::ranges::sort(periods);
    periods.erase(std::ranges::unique(periods).begin(), periods.end());
    return periods;
}

/// Every stretch that goes through one of these periods at least twice, longest first.
std::vector<Repeat> findRepeats(const Tokens& tokens) {
    std::vector<Repeat> repeats;
    for (const int period : likelyPeriods(tokens)) {
        for (int begin = 0; begin + period < std::ssize(tokens);) {
            int end = begin;
            while (end + period < std::ssize(tokens) && tokens[end] == tokens[end + period]) ++end;
            if (end - begin >= period) repeats.push_back({{begin, end + period}, period});
            begin = end + 1;
        }
    }
    std::ranges::stable_sort(repeats, std::greater(), [](const Repeat& repeat) { return repeat.ops.size(); });
    return repeats;
}

/// For each operator, how many tensors pass from those before it to it and those after.
std::vector<int> tensorsCrossing(const Graph& graph) {
    Table<TensorId, int> lastReader(graph.tensors.size(), -1);
    for (const OpId id : graph.ops.ids()) {
        for (const TensorId input : graph.ops[id].inputs) lastReader[input] = id.value;
    }
    std::vector<int> crossing(graph.ops.size() + 1, 0);
    for (const TensorId id : graph.tensors.ids()) {
        if (!graph.tensors[id].producer || lastReader[id] < 0) continue;
        ++crossing[graph.tensors[id].producer.value + 1];
        --crossing[lastReader[id] + 1];
    }
    std::partial_sum(crossing.begin(), crossing.end(), crossing.begin());
    return crossing;
}

/// Cuts a repeat into whole blocks where the fewest tensors cross, losing no block if it can, and before weights.
Range aligned(const Graph& graph, const std::vector<int>& crossing, const Repeat& repeat) {
    const auto blocksFrom = [&](int begin) { return (repeat.ops.end - begin) / repeat.period; };
    const auto cost = [&](int begin) {
        const int inner = begin + repeat.period;
        return std::tuple(crossing[inner], -blocksFrom(begin), !readsWeights(graph, graph.ops[OpId{begin}]));
    };
    int best = repeat.ops.begin;
    for (int begin = best + 1; begin < repeat.ops.begin + repeat.period; ++begin) {
        if (cost(begin) < cost(best)) best = begin;
    }
    return {best, best + blocksFrom(best) * repeat.period};
}

/// The repeats that do not overlap a longer one, in order.
std::map<int, Repeat> chooseRepeats(const Graph& graph, const Tokens& tokens) {
    const std::vector<int> crossing = tensorsCrossing(graph);
    std::map<int, Repeat> chosen;
    for (Repeat repeat : findRepeats(tokens)) {
        const auto next = chosen.upper_bound(repeat.ops.begin);
        if (next != chosen.end()) repeat.ops.end = std::min(repeat.ops.end, next->first);
        if (next != chosen.begin()) repeat.ops.begin = std::max(repeat.ops.begin, std::prev(next)->second.ops.end);
        if (repeat.ops.size() < 2 * repeat.period) continue;
        repeat.ops = aligned(graph, crossing, repeat);
        if (repeat.ops.size() >= 2 * repeat.period) chosen[repeat.ops.begin] = repeat;
    }
    return chosen;
}

void groupIntoLayers(Graph& graph, Scopes& scopes, CallId parent, Range ops, int& count) {
    constexpr int longestLayer = 8;
    const std::string prefix = parent == Graph::root ? "" : scopes[parent].path + '.';
    CallId layer;
    for (int at = ops.begin, begin = at; at < ops.end; ++at) {
        Op& op = graph.ops[OpId{at}];
        if (!layer || readsWeights(graph, op) || at - begin == longestLayer) {
            const std::string path =
                fmt::format("{}{}_{}", prefix, squeezed(op.type.substr(op.type.rfind(':') + 1)), count++);
            layer = scopes.within(parent, path, path, op.type);
            begin = at;
        }
        op.call = layer;
    }
}

}  // namespace

void buildCallsFromRepeats(Graph& graph) {
    Tokens tokens;
    for (const Op& op : graph.ops)
        tokens.push_back(std::hash<std::string>()(op.type) + (readsWeights(graph, op) ? 1 : 0));
    Scopes scopes;
    int done = 0;
    int blocks = 0;
    int looseLayers = 0;
    for (const auto& [first, repeat] : chooseRepeats(graph, tokens)) {
        groupIntoLayers(graph, scopes, Graph::root, {done, first}, looseLayers);
        for (done = first; done < repeat.ops.end; done += repeat.period) {
            const std::string path = fmt::format("blocks.{}", blocks++);
            int layers = 0;
            groupIntoLayers(graph, scopes, scopes.within(Graph::root, path, path, "Block"),
                            {done, done + repeat.period}, layers);
        }
    }
    groupIntoLayers(graph, scopes, Graph::root, {done, graph.ops.count()}, looseLayers);
    scopes.buildCalls(graph);
    graph.assumptions.emplace_back(
        "The file names no modules, so operators are grouped by how they repeat; a plan's names are not the model's.");
}

}  // namespace tidemark
