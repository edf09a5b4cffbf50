// Reads a length and that much DOT, and answers with one line of JSON: the graph as layers, or a string that says why
// not. cgraph keeps its parser in globals, ends the process on some errors, and cannot be interrupted: hence a helper.
#include <cgraph.h>

#include <iostream>
#include <unordered_map>

#include "src/io/layers/fields.h"

namespace tidemark {
namespace {

constexpr long mostDotObjects = 5'000'000;

std::string dotComplaint;
long dotObjects = 0;

/// Ends the process without freeing anything, which would take as long as filling it did.
[[noreturn]] void answer(const Json& reply) {
    std::cout << reply.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n' << std::flush;
    std::_Exit(0);
}

int noteComplaint(char* text) {
    dotComplaint += std::string_view(text).substr(0, dotComplaint.size() < 300 ? 300 : 0);
    return 0;
}

int readSome(void* channel, char* buffer, int size) {
    auto& rest = *static_cast<std::string_view*>(channel);
    const std::size_t count = rest.copy(buffer, size);
    rest.remove_prefix(count);
    return static_cast<int>(count);
}

/// `{a b c} -> {d e f}` makes edges by the square of its length.
long countObject(void* state, int kind, char* name, IDTYPE* id, int creates) {
    if (creates != 0 && ++dotObjects > mostDotObjects)
        answer(fmt::format("the graph has more than {} nodes and edges", mostDotObjects));
    return AgIdDisc.map(state, kind, name, id, creates);
}

/// Text that starts as a JSON list, object or string is one.
Json valueOfAttribute(std::string_view text) {
    if (!text.starts_with('[') && !text.starts_with('{') && !text.starts_with('"')) return text;
    // Nearly all values are too short to be nested too deeply, and so are read in one pass.
    if (text.size() > 2 * deepestJson) return Json::accept(text) ? parseJson(text) : Json(text);
    Json value = Json::parse(text, nullptr, false);
    return value.is_discarded() ? Json(text) : std::move(value);
}

using DotFields = std::vector<std::pair<std::string, Agsym_t*>>;

/// Other attributes are Graphviz's own business.
DotFields fieldsOf(Agraph_t* graph, int kind, std::initializer_list<std::string> names) {
    DotFields fields;
    for (std::string name : names) {
        if (Agsym_t* symbol = agattr(graph, kind, name.data(), nullptr))
            fields.emplace_back(name == "dims" ? "shape" : name, symbol);
    }
    return fields;
}

Json attributesOf(void* object, const DotFields& fields) {
    Json values = Json::object();
    for (const auto& [name, symbol] : fields) {
        if (const std::string_view text = agxget(object, symbol); !text.empty()) values[name] = valueOfAttribute(text);
    }
    return values;
}

/// A cluster is a module, named by what follows "cluster_".
void findClusters(Agraph_t* graph, const std::string& outer, int depth,
                  std::unordered_map<Agnode_t*, std::string>& modules) {
    if (depth > deepestJson) refuse("subgraphs are nested more than {} deep", deepestJson);
    for (Agraph_t* inner = agfstsubg(graph); inner != nullptr; inner = agnxtsubg(inner)) {
        std::string path = outer;
        if (const std::string_view name = agnameof(inner); name.starts_with("cluster")) {
            path += fmt::format("{}{:.200}", outer.empty() ? "" : ".",
                                name.starts_with("cluster_") ? name.substr(name.find('_') + 1) : name);
            for (Agnode_t* node = agfstnode(inner); node != nullptr; node = agnxtnode(inner, node))
                modules[node] = path;
        }
        findClusters(inner, path, depth + 1, modules);
    }
}

Agraph_t* parseDot(std::string_view text) {
    static Agiddisc_t ids = AgIdDisc;
    static Agiodisc_t input = AgIoDisc;
    static Agdisc_t discipline = AgDefaultDisc;
    ids.map = countObject;
    input.afread = readSome;
    discipline.id = &ids;
    discipline.io = &input;
    agseterrf(noteComplaint);
    Agraph_t* graph = agread(&text, &discipline);
    // What it only warns of, such as `forward=2ms` being split in two, changes the meaning too.
    if (graph == nullptr || !dotComplaint.empty()) {
        std::ranges::replace(dotComplaint, '\n', ' ');
        refuse("not valid DOT: {}",
               dotComplaint.empty() ? "it holds no graph" : dotComplaint + "(values with units need quotes)");
    }
    if (agisdirected(graph) == 0) refuse("the graph has no direction; write `digraph` and `->`");
    return graph;
}

Json convertDot(std::string_view text) {
    Agraph_t* graph = parseDot(text);
    const DotFields ofNodes = fieldsOf(
        graph, AGNODE, {"name",      "role",       "activation", "forward", "backward", "module",  "saves",     "extra",
                        "gradient",  "parameters", "trainable",  "dims",    "dtype",    "strides", "outputs",   "op",
                        "arguments", "no_grad",    "autocast",   "source",  "path",     "tied_to", "held_until"});
    const DotFields ofEdges = fieldsOf(graph, AGEDGE, {"tensor", "control"});
    const DotFields named = fieldsOf(graph, AGNODE, {"name"});
    const auto nameOf = [&](Agnode_t* node) { return attributesOf(node, named).value("name", Json(agnameof(node))); };
    std::unordered_map<Agnode_t*, std::string> modules;
    findClusters(graph, "", 0, modules);

    Json document =
        attributesOf(graph, fieldsOf(graph, AGRAPH, {"version", "outputs", "modules", "assumptions", "captured"}));
    Json& list = document["layers"] = Json::array();
    for (Agnode_t* node = agfstnode(graph); node != nullptr; node = agnxtnode(graph, node)) {
        Json& layer = list.emplace_back(attributesOf(node, ofNodes));
        layer.emplace("name", agnameof(node));
        if (layer.value("role", Json("layer")) != "layer") continue;
        if (modules.contains(node)) layer.emplace("module", modules.at(node));
        std::vector<Agedge_t*> edges;
        for (Agedge_t* edge = agfstin(graph, node); edge != nullptr; edge = agnxtin(graph, edge)) edges.push_back(edge);
        std::ranges::sort(edges, {}, [](Agedge_t* edge) -> std::uint64_t { return AGSEQ(edge); });
        layer["inputs"] = Json::array();
        for (Agedge_t* edge : edges) {
            const Json given = attributesOf(edge, ofEdges);
            const bool control = layers::field(given, "control", layers::asFlag).value_or(false);
            layer[control ? "after" : "inputs"].push_back(given.value("tensor", nameOf(agtail(edge))));
        }
    }
    return document;
}

}  // namespace
}  // namespace tidemark

int main() try {
    std::size_t size = 0;
    std::cin >> size;
    std::string text(size, '\0');
    if (!std::cin.ignore().read(text.data(), std::ssize(text))) return 1;
    tidemark::answer(tidemark::convertDot(text));
} catch (const std::exception& error) {
    tidemark::answer(error.what());
}
