#include "src/io/pt2/capture_record.h"

#include <algorithm>

#include "analysis/forward/custom_function.h"
#include "src/io/pt2/tying.h"

namespace tidemark {
namespace {

void readRecordedWeights(const Json& record, Graph& graph) {
    WeightTying weights(graph);
    for (const Json& paths : record.value("tied", Json::array())) weights.tie(paths);
    for (const Json& path : record.value("frozen", Json::array())) {
        if (const TensorId id = weights.find(path)) graph.tensors[id].requiresGrad = false;
    }
}

void readRecordedTensors(const Json& record, Graph& graph, const ExportScope& scope, ExportValues& values) {
    const auto named = [&](const Json& name) {
        const auto found = scope.tensors.find(name.get<std::string>());
        return found != scope.tensors.end() ? found->second : TensorId();
    };
    const auto makerOf = [&](const Json& name) { return named(name) ? graph.tensors[named(name)].producer : OpId(); };
    const Json held = record.value("held", Json::object());
    for (const auto& item : held.items()) {
        if (const TensorId id = named(item.key())) graph.tensors[id].heldUntil = makerOf(item.value());
    }
    const Json left = record.value("left", Json::object());
    for (const auto& item : left.items()) {
        const TensorId id = named(item.key());
        if (!id) continue;
        graph.tensors[id].outlivesStep = true;
        if (!item.value().is_null()) graph.tensors[id].replacesAfter = makerOf(item.value());
    }
    for (const Json& function : record.value("functions", Json::array())) {
        std::vector<TensorId> saved;
        std::ranges::transform(function.at("saved"), std::back_inserter(saved), named);
        const auto bytes = function.find("backward_bytes");
        markCustomFunction(
            graph, makerOf(function.at("first")), makerOf(function.at("last")), saved,
            bytes != function.end() ? std::optional(values.size(JsonParser().parse(bytes->dump()))) : std::nullopt);
    }
    for (const Json& name : record.value("leaves", Json::array())) {
        if (const OpId maker = makerOf(name))
            graph.ops[maker].arguments.push_back({std::string(madeLeaves), std::vector{named(name)}});
    }
    for (const Json& name : record.value("cached", Json::array())) {
        if (const OpId maker = makerOf(name))
            graph.ops[maker].arguments.push_back({std::string(cachedInInference), Size{1}});
    }
}

void readRecordedSizes(const Json& record, Graph& graph) {
    const Json labels = record.value("symbols", Json::object());
    for (Symbol& symbol : graph.symbols) symbol.label = labels.value(symbol.name, symbol.label);
    // A batch of one is traced as two.
    if (record.value("sizes", Json::object()).value("batch", Json()) == 1) {
        for (Symbol& symbol : graph.symbols) symbol.exported = symbol.label == "batch" ? 1 : symbol.exported;
    }
}

void readRecordedCalls(const Json& record, Graph& graph) {
    std::multimap<std::string_view, ModuleCall*> calls;
    for (ModuleCall& call : graph.calls) calls.emplace(call.path, &call);
    for (const Json& entry : record.value("calls", Json::array())) {
        for (auto [found, end] = calls.equal_range(entry.at("module").get_ref<const std::string&>()); found != end;
             ++found) {
            ModuleCall& call = *found->second;
            if (entry.value("call", Json(call.ordinal)) != call.ordinal) continue;
            call.cannotRecompute = entry.value("cannot_recompute", call.cannotRecompute);
            call.pure = entry.value("pure", call.pure);
            call.codeBefore = entry.value("code_before", call.codeBefore);
        }
    }
}

}  // namespace

void readCaptureRecord(const Json& record, Graph& graph, const ExportScope& scope, ExportValues& values) {
    graph.captured = true;
    readRecordedWeights(record, graph);
    readRecordedTensors(record, graph, scope, values);
    readRecordedSizes(record, graph);
    readRecordedCalls(record, graph);
}

}  // namespace tidemark
