#include "src/io/project/places.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace tidemark {
namespace {

std::string wordsFor(const OpRef& ref) {
    return ref.in.module.empty() ? ref.type : ref.in.module + ": " + ref.type;
}

OpId firstOpOf(const Step& step, const Stage& stage) {
    return stage.kernels.empty() ? OpId() : step.kernels[stage.kernels.begin].op;
}

}  // namespace

Places::Places(const Graph& graph) : graph_(graph) {
    for (const CallId id : graph.calls.ids()) calls_[graph.calls[id].path].push_back(id);
}

CallRef Places::name(CallId call) const {
    const std::vector<CallId>& same = calls_.at(graph_.calls[call].path);
    return {graph_.calls[call].path, static_cast<int>(std::ranges::lower_bound(same, call) - same.begin())};
}

OpRef Places::name(OpId id) const {
    const Op& op = graph_.ops[id];
    OpRef ref{name(op.call), op.type};
    for (OpId earlier{graph_.calls[op.call].ops.begin}; earlier < id; ++earlier.value)
        ref.index += graph_.ops[earlier].call == op.call && graph_.ops[earlier].type == op.type ? 1 : 0;
    return ref;
}

CallId Places::find(const CallRef& ref) const {
    const auto same = calls_.find(ref.module);
    const auto ordinal = static_cast<std::size_t>(ref.call.value_or(0));
    return same != calls_.end() && ordinal < same->second.size() ? same->second[ordinal] : CallId();
}

OpId Places::find(const OpRef& ref) const {
    const CallId call = find(ref.in);
    if (!call) return {};
    int index = 0;
    for (OpId id{graph_.calls[call].ops.begin}; id.value < graph_.calls[call].ops.end; ++id.value)
        if (graph_.ops[id].call == call && graph_.ops[id].type == ref.type && index++ == ref.index) return id;
    return {};
}

bool Places::has(const Note& note) const {
    const auto exists = [this](const auto& ref) { return !ref || find(*ref); };
    return exists(note.module) && exists(note.first) && exists(note.last) &&
           (!note.instant || exists(note.instant->op));
}

std::vector<OpRef> nameStages(const Step& step, const Stages& stages, const std::vector<int>& chosen) {
    const Places places(*step.graph);
    std::vector<OpRef> names;
    for (const int stage : chosen) {
        const OpId op = firstOpOf(step, stages[stage]);
        names.push_back(op ? places.name(op) : OpRef());
    }
    return names;
}

std::vector<int> stagesNamed(const Step& step, const Stages& stages, const std::vector<OpRef>& names) {
    const Places places(*step.graph);
    std::set<OpId> ops;
    for (const OpRef& name : names)
        if (const OpId op = places.find(name); op || name == OpRef()) ops.insert(op);
    std::vector<int> found;
    for (int stage = 0; stage < std::ssize(stages); ++stage)
        if (ops.erase(firstOpOf(step, stages[stage])) > 0) found.push_back(stage);
    return found;
}

std::string placeOf(const Note& note) {
    if (note.module) return note.module->module.empty() ? "the model" : note.module->module;
    if (note.first && note.last)
        return note.first == note.last ? wordsFor(*note.first) : wordsFor(*note.first) + " to " + wordsFor(*note.last);
    if (!note.instant) return {};
    const InstantRef& ref = *note.instant;
    const char* phase = ref.repeat                     ? "recomputation"
                        : ref.phase == Phase::Forward  ? "forward"
                        : ref.phase == Phase::Backward ? "backward"
                                                       : "update";
    return ref.op ? fmt::format("{} of {}", phase, wordsFor(*ref.op)) : fmt::format("{}: {}", phase, ref.kernel);
}

}  // namespace tidemark
