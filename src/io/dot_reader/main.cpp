// Reads a length and that much DOT, and answers with one line of JSON: the graph, or a string that says why not.
// cgraph keeps its parser in globals, ends the process on some errors, and cannot be interrupted: hence a helper.
#include <cgraph.h>

#include <iostream>
#include <unordered_map>

#include "src/io/json.h"
#include "src/io/layers/fields.h"

namespace tidemark {
namespace {

constexpr long mostDotObjects = 5'000'000;

std::string dotComplaint;
long dotObjects = 0;

/// Ends the process without freeing anything, which would take as long as filling it did.
[[noreturn]] void answer(std::string json) {
    std::ranges::replace(json, '\n', ' ');  // In JSON it can only be white space.
    std::cout << json << '\n' << std::flush;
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
        answer(jsonText(fmt::format("the graph has more than {} nodes and edges", mostDotObjects)));
    return AgIdDisc.map(state, kind, name, id, creates);
}

std::string jsonString(std::string_view text) {
    const auto isPlain = [](char letter) { return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\'; };
    return std::ranges::all_of(text, isPlain) ? fmt::format("\"{}\"", text) : jsonText(text);
}

/// An attribute as JSON text, or empty if it is not set. Text that starts as a JSON list, object or string is one.
std::string attributeText(void* object, Agsym_t* symbol) {
    const std::string_view text = symbol != nullptr ? agxget(object, symbol) : "";
    static JsonParser parser;
    const bool isJson = text.empty() || (text.substr(0, 1).find_first_of("[{\"") == 0 && parser.accepts(text));
    return isJson ? std::string(text) : jsonString(text);
}

Agsym_t* attributeNamed(Agraph_t* graph, int kind, std::string name) {
    return agattr(graph, kind, name.data(), nullptr);
}

using DotFields = std::vector<std::pair<std::string, Agsym_t*>>;

/// Other attributes are Graphviz's own business.
DotFields fieldsOf(Agraph_t* graph, int kind, std::initializer_list<std::string> names) {
    DotFields fields;
    for (const std::string& name : names) {
        if (Agsym_t* symbol = attributeNamed(graph, kind, name))
            fields.emplace_back(name == "dims" ? "shape" : name, symbol);
    }
    return fields;
}

void appendMember(std::string& object, std::string_view key, std::string_view value) {
    if (value.empty()) return;
    object.append(object.back() == '{' ? "\"" : ",\"").append(key).append("\":").append(value);
}

void appendFields(std::string& object, void* owner, const DotFields& fields) {
    for (const auto& [name, symbol] : fields) appendMember(object, name, attributeText(owner, symbol));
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

class DotConverter {
public:
    explicit DotConverter(Agraph_t* graph) : graph_(graph) { findClusters(graph, "", 0, modules_); }

    std::string run() {
        const DotFields ofNodes = fieldsOf(
            graph_, AGNODE, {"role",       "activation", "forward",  "backward", "saves",   "extra",   "gradient",
                             "parameters", "trainable",  "dims",     "dtype",    "strides", "outputs", "op",
                             "arguments",  "no_grad",    "autocast", "source",   "path",    "tied_to", "held_until"});
        text_ += '{';
        appendFields(text_, graph_,
                     fieldsOf(graph_, AGRAPH, {"version", "outputs", "modules", "assumptions", "captured"}));
        appendMember(text_, "layers", "[");
        for (Agnode_t* node = agfstnode(graph_); node != nullptr; node = agnxtnode(graph_, node)) {
            text_ += text_.back() == '[' ? "{" : ",{";
            appendMember(text_, "name", nameOf(node));
            appendFields(text_, node, ofNodes);
            const std::string role = attributeText(node, role_);
            const bool isLayer = role.empty() || role == "\"layer\"";
            std::string module = attributeText(node, module_);
            if (isLayer && module.empty() && modules_.contains(node)) module = jsonString(modules_.at(node));
            appendMember(text_, "module", module);
            if (isLayer) appendEdges(node);
            text_ += '}';
        }
        return std::move(text_ += "]}");
    }

private:
    std::string nameOf(Agnode_t* node) const {
        const std::string given = attributeText(node, name_);
        return given.empty() ? jsonString(agnameof(node)) : given;
    }

    void appendEdges(Agnode_t* node) {
        std::vector<Agedge_t*> edges;
        for (Agedge_t* edge = agfstin(graph_, node); edge != nullptr; edge = agnxtin(graph_, edge))
            edges.push_back(edge);
        std::ranges::sort(edges, {}, [](Agedge_t* edge) -> std::uint64_t { return AGSEQ(edge); });
        std::string inputs, after;
        for (Agedge_t* edge : edges) {
            const std::string control = attributeText(edge, control_), tensor = attributeText(edge, tensor_);
            const bool waits =
                !control.empty() &&
                layers::field(parser_.parse(fmt::format(R"({{"control":{}}})", control)), "control", layers::asFlag)
                    .value_or(false);
            std::string& list = waits ? after : inputs;
            list.append(list.empty() ? "" : ",").append(tensor.empty() ? nameOf(agtail(edge)) : tensor);
        }
        appendMember(text_, "inputs", fmt::format("[{}]", inputs));
        if (!after.empty()) appendMember(text_, "after", fmt::format("[{}]", after));
    }

    Agraph_t* graph_;
    Agsym_t* name_ = attributeNamed(graph_, AGNODE, "name");
    Agsym_t* role_ = attributeNamed(graph_, AGNODE, "role");
    Agsym_t* module_ = attributeNamed(graph_, AGNODE, "module");
    Agsym_t* tensor_ = attributeNamed(graph_, AGEDGE, "tensor");
    Agsym_t* control_ = attributeNamed(graph_, AGEDGE, "control");
    std::unordered_map<Agnode_t*, std::string> modules_;
    JsonParser parser_;
    std::string text_;
};

}  // namespace
}  // namespace tidemark

int main() try {
    std::size_t size = 0;
    std::cin >> size;
    std::string text(size, '\0');
    if (!std::cin.ignore().read(text.data(), std::ssize(text))) return 1;
    tidemark::answer(tidemark::DotConverter(tidemark::parseDot(text)).run());
} catch (const std::exception& error) {
    tidemark::answer(tidemark::jsonText(error.what()));
}
