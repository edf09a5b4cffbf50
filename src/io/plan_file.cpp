#include "src/io/plan_file.h"

#include <fmt/format.h>

#include "analysis/advice/trial.h"
#include "analysis/checkpoint/stages.h"
#include "analysis/support/text.h"
#include "src/io/json.h"
#include "src/io/setup_options.h"

namespace tidemark {
namespace {

constexpr int planVersion = 1;
constexpr Bytes largestPlan = Bytes{64} << 20;

int wholeNumber(const Json& object, const char* key) {
    const Json& value = object.at(key);
    if (!value.is_number() || value < 0 || value > 1e9 || value != value.get<int>())
        refuse("'{}' must be a whole number from 0, not {}", key, value.dump());
    return value;
}

Json listIn(const Json& object, const char* key) {
    Json list = object.value(key, Json::array());
    if (!list.is_array()) refuse("'{}' must be a list", key);
    return list;
}

CallRef callRefFrom(const Json& json) {
    if (!json.contains("module") || !json.at("module").is_string())
        refuse("{} needs a \"module\" with the module's path", json.dump().substr(0, 200));
    return {json.at("module"), json.contains("call") ? std::optional(wholeNumber(json, "call")) : std::nullopt};
}

KernelRef kernelRefFrom(const Json& json) {
    allowOnlyKeys(json, {"module", "call", "op", "index"}, "a kept or dropped kernel");
    return {callRefFrom(json), squeezed(json.at("op").get<std::string>()),
            json.contains("index") ? wholeNumber(json, "index") : 0};
}

Plan::Region regionFrom(const Json& json) {
    allowOnlyKeys(json, {"module", "call", "span", "keep"}, "a region");
    if (json.contains("span") && json.contains("module")) refuse("a region has either a module or a span, not both");
    Plan::Region region;
    if (!json.contains("span")) region.members.push_back(callRefFrom(json));
    for (const Json& member : listIn(json, "span")) {
        allowOnlyKeys(member, {"module", "call"}, "a span's member");
        region.members.push_back(callRefFrom(member));
        region.members.back().call = region.members.back().call.value_or(0);
    }
    for (const Json& keep : listIn(json, "keep")) region.keep.push_back(kernelRefFrom(keep));
    return region;
}

Json planJson(const std::filesystem::path& file) {
    Json json = parseJson(readFile(file, largestPlan));
    if (!json.is_object() || json.value("format", "") != "tidemark-plan")
        refuse("this is not a plan: it lacks \"format\": \"tidemark-plan\"");
    if (const int version = wholeNumber(json, "version"); version != planVersion) {
        refuse("the plan has version {}, and this Tidemark reads version {}", version, planVersion);
    }
    allowOnlyKeys(
        json, {"format", "version", "model", "description", "setup", "predicted", "recompute", "drop", "loss_chunks"},
        "the plan");
    return json;
}

int lossChunksIn(const Json& json) {
    if (!json.contains("loss_chunks")) return 0;
    const int chunks = wholeNumber(json, "loss_chunks");
    if (chunks == 0) refuse("'loss_chunks' must be at least 1");
    return chunks;
}

Plan planFrom(const Json& json, const Graph& graph) {
    const auto parameters = json.value("model", Json::object()).value("parameters", graph.parameterElements());
    if (parameters != graph.parameterElements()) {
        refuse("the plan was made for another model, with {} parameters; this one has {}", parameters,
               graph.parameterElements());
    }
    Plan plan;
    for (const Json& region : listIn(json, "recompute")) plan.recompute.push_back(regionFrom(region));
    for (const Json& drop : listIn(json, "drop")) plan.drop.push_back(kernelRefFrom(drop));
    return plan;
}

OrderedJson toJson(const CallRef& ref) {
    OrderedJson json{{"module", ref.module}};
    if (ref.call) json["call"] = *ref.call;
    return json;
}

OrderedJson toJson(const KernelRef& ref) {
    OrderedJson json = toJson(ref.in);
    json["op"] = ref.op;
    json["index"] = ref.index;
    return json;
}

OrderedJson toJson(const Plan::Region& region) {
    OrderedJson json = region.members.size() == 1 ? toJson(region.members.front()) : OrderedJson::object();
    if (region.members.size() > 1) {
        for (const CallRef& member : region.members) json["span"].push_back(toJson(member));
    }
    for (const KernelRef& keep : region.keep) json["keep"].push_back(toJson(keep));
    return json;
}

/// An element a line, so that plans can be read, edited and compared.
template <class Element>
std::string listText(const std::vector<Element>& elements) {
    std::vector<std::string> lines;
    lines.reserve(elements.size());
    for (const Element& element : elements) lines.push_back(jsonText(toJson(element)));
    return lines.empty() ? "[]" : fmt::format("[\n    {}\n  ]", fmt::join(lines, ",\n    "));
}

}  // namespace

int readLossChunks(const std::filesystem::path& file) {
    return namingFile(file, [&] { return readingJson([&] { return lossChunksIn(planJson(file)); }); });
}

BoundPlan readPlan(const std::filesystem::path& file, const Step& step) {
    return namingFile(
        file, [&] { return bindPlan(step, readingJson([&] { return planFrom(planJson(file), *step.graph); })); });
}

std::string headerText(std::string_view format, const Step& step, const Evaluation& planned,
                       const std::string& description) {
    const Evaluation plain = evaluateUnplanned(step);
    Setup shareable = step.setup;
    shareable.device.name = std::filesystem::path(shareable.device.name).filename().string();
    OrderedJson setup = OrderedJson::array();
    for (const auto& [name, value] : optionsOf(shareable)) setup.push_back(OrderedJson::array({name, value}));
    const OrderedJson header{
        {"format", format},
        {"version", planVersion},
        {"model",
         {{"type", step.graph->calls[Graph::root].className()}, {"parameters", step.graph->parameterElements()}}},
        {"description", description},
        {"setup", setup},
        {"predicted",
         {{"peak_bytes", planned.peakBytes},
          {"plain_peak_bytes", plain.peakBytes},
          {"step_seconds", planned.stepSeconds},
          {"plain_step_seconds", plain.stepSeconds}}},
    };
    std::string text = "{\n";
    for (const auto& item : header.items()) text += fmt::format("  \"{}\": {},\n", item.key(), jsonText(item.value()));
    if (step.setup.lossChunks > 0) text += fmt::format("  \"loss_chunks\": {},\n", step.setup.lossChunks);
    return text;
}

std::string planText(const Step& step, const BoundPlan& plan) {
    const Plan named = namePlan(step, plan);
    return headerText("tidemark-plan", step, evaluate(step, plan), describe(step, plan)) +
           fmt::format("  \"recompute\": {},\n  \"drop\": {}\n}}\n", listText(named.recompute), listText(named.drop));
}

}  // namespace tidemark
