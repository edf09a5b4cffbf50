#include "src/io/layers/reader.h"

#include <unordered_map>

#include "analysis/graph/arguments.h"
#include "analysis/graph/order.h"
#include "analysis/graph/repeats.h"
#include "analysis/support/text.h"
#include "src/io/layers/fields.h"
#include "src/io/layers/modules.h"
#include "src/io/name_map.h"

namespace tidemark::layers {
namespace {

constexpr std::size_t mostLayers = 1'000'000;
constexpr std::size_t mostEdges = 10'000'000;

class LayersReader {
public:
    LayersReader(JsonView header, JsonView list, const std::stop_token& stop)
        : header_(header), list_(list.isList() ? list.items() : std::vector<JsonView>()), stop_(stop) {}

    Graph read() {
        if (list_.empty()) refuse("layers must be a list with at least one layer");
        if (list_.size() > mostLayers) refuse("the graph has more than {} layers", mostLayers);
        tensors_.reserve(list_.size());
        ops_.reserve(list_.size());
        graph_.tensors.reserve(list_.size());
        graph_.ops.reserve(list_.size());
        // Everything is declared before anything is connected, so the order of the list is free.
        forEachLayer(&LayersReader::declare);
        forEachLayer(&LayersReader::connect);
        chooseOutputs();
        orderOperators(graph_);
        linkHeldTensors();
        const bool unnamed = !namesModules_ && std::ranges::count(graph_.ops, "layer", &Op::type) == 0;
        unnamed ? buildCallsFromRepeats(graph_) : scopes_.buildCalls(graph_);
        field(header_, "modules", [&](JsonView modules) {
            describeCalls(graph_, modules);
            return true;
        });
        graph_.captured = field(header_, "captured", asFlag).value_or(false);
        std::ranges::copy(field(header_, "assumptions", asNames).value_or(std::vector<std::string>()),
                          std::back_inserter(graph_.assumptions));
        return std::move(graph_);
    }

private:
    void forEachLayer(void (LayersReader::*visit)(JsonView, const std::string&)) {
        for (std::size_t index = 0; index < list_.size(); ++index) {
            throwIfStopped(stop_);
            std::string name;
            try {
                const JsonView entry = list_[index];
                if (!entry.isObject()) refuse("it must be a JSON object");
                name = field(entry, "name", asText).value_or("");
                if (name.empty()) refuse("it has no name");
                (this->*visit)(entry, name);
            } catch (const InputError& error) {
                refuse("layer {}: {}", name.empty() ? std::to_string(index + 1) : fmt::format("'{:.200}'", name),
                       error.what());
            }
        }
    }

    TensorId addTensor(Tensor tensor) {
        if (!tensors_.emplace(tensor.name, TensorId{graph_.tensors.count()}).second)
            refuse("the name '{:.200}' is used twice", tensor.name);
        return graph_.tensors.add(std::move(tensor));
    }

    TensorId addOutput(JsonView entry, const std::string& name) {
        const TensorId id = addTensor(describedTensor(entry, name));
        if (const auto until = field(entry, "held_until", asText)) held_.emplace_back(id, *until);
        return id;
    }

    /// Once the operators are in their final order.
    void linkHeldTensors() {
        if (held_.empty()) return;
        for (const OpId id : graph_.ops.ids()) ops_[graph_.ops[id].name] = id;
        for (const auto& [id, until] : held_) {
            if (!ops_.contains(until))
                refuse("held_until of '{:.200}': no layer is named '{:.200}'", graph_.tensors[id].name, until);
            graph_.tensors[id].heldUntil = ops_.at(until);
        }
    }

    TensorId tensorNamed(const std::string& name) const {
        const auto found = tensors_.find(name);
        if (found == tensors_.end()) refuse("nothing is named '{:.200}'", name);
        return found->second;
    }

    /// A layer's name stands for all its outputs.
    void appendNamed(const std::string& name, std::vector<TensorId>& list) {
        if (const auto tensor = tensors_.find(name); tensor != tensors_.end()) return append({tensor->second}, list);
        const auto op = ops_.find(name);
        op == ops_.end() ? append({tensorNamed(name)}, list) : append(graph_.ops[op->second].outputs, list);
    }

    void append(const std::vector<TensorId>& more, std::vector<TensorId>& list) {
        if ((edges_ += more.size()) > mostEdges) refuse("the graph has more than {} edges", mostEdges);
        list.insert(list.end(), more.begin(), more.end());
    }

    static TensorRole roleOf(JsonView entry) {
        return static_cast<TensorRole>(
            field(entry, "role", [](JsonView value) { return asChoice(value, roleNames); }).value_or(0));
    }

    void declareResident(JsonView entry, const std::string& name) {
        allowOnlyKeys(
            entry, {"name", "role", "activation", "shape", "dtype", "strides", "path", "trainable", "tied_to"}, "it");
        Tensor tensor = describedTensor(entry, name);
        tensor.role = roleOf(entry);
        tensor.path = field(entry, "path", asText).value_or(tensor.role == TensorRole::Input ? "" : name);
        tensor.requiresGrad = field(entry, "trainable", asFlag).value_or(tensor.role == TensorRole::Parameter);
        const TensorId id = addTensor(std::move(tensor));
        if (roleOf(entry) == TensorRole::Input) graph_.inputs.push_back(id);
    }

    void declare(JsonView entry, const std::string& name) {
        if (roleOf(entry) != TensorRole::Intermediate) return declareResident(entry, name);
        allowOnlyKeys(entry,
                      {"name",  "activation", "forward",    "backward",  "inputs", "after", "module",    "saves",
                       "extra", "gradient",   "parameters", "trainable", "shape",  "dtype", "strides",   "outputs",
                       "op",    "arguments",  "no_grad",    "autocast",  "source", "role",  "held_until"},
                      "it");
        if (!ops_.emplace(name, OpId{graph_.ops.count()}).second) refuse("its name is used twice");
        Op op{.name = name,
              .type = field(entry, "op", asText).value_or("layer"),
              .source = field(entry, "source", asText).value_or("")};
        const auto addOutputs = [&](JsonView outputs) {
            if (!outputs.isList() || outputs.size() == 0) refuse("it must be a list of tensors");
            for (const JsonView output : outputs.items()) {
                allowOnlyKeys(output, {"name", "activation", "shape", "dtype", "strides", "held_until"}, "an output");
                op.outputs.push_back(addOutput(output, asText(output.at("name"))));
            }
            return true;
        };
        if (!field(entry, "outputs", addOutputs)) op.outputs = {addOutput(entry, name)};
        stateCosts(entry, op);
        op.gradEnabled = !field(entry, "no_grad", asFlag).value_or(false);
        field(entry, "autocast", [&](JsonView value) {
            op.autocast = value.isFlag() ? value.flag() : asText(value) != "false";
            return op.autocastType = op.autocast == true ? asDType(value) : op.autocastType;
        });
        namesModules_ |= entry.contains("module");
        op.call = scopeOfLayer(scopes_, entry, name);
        graph_.ops.add(std::move(op));
    }

    void tie(TensorId id, TensorId twin) {
        Tensor& tensor = graph_.tensors[id];
        const Tensor& other = graph_.tensors[twin];
        const bool alike = other.role == tensor.role &&
                           std::ranges::equal(other.shape, tensor.shape, {}, &Size::exported, &Size::exported);
        if (!alike || id == twin || other.tiedTo || tiedTo_.contains(id.value))
            refuse("it can be tied only to an untied tensor of its role and shape");
        tensor.tiedTo = tiedTo_[twin.value] = twin;
    }

    void connect(JsonView entry, const std::string& name) {
        if (const TensorRole role = roleOf(entry); role != TensorRole::Intermediate) {
            if (const auto twin = field(entry, "tied_to", asText)) tie(tensorNamed(name), tensorNamed(*twin));
            if (role == TensorRole::Input) previous_.push_back(tensorNamed(name));
            return;
        }
        Op& op = graph_.ops[OpId{connected_++}];
        const auto readInputs = [&](JsonView names) {
            for (const std::string& input : asNames(names)) appendNamed(input, op.inputs);
            return true;
        };
        if (!field(entry, "inputs", readInputs)) append(previous_, op.inputs);
        previous_ = op.outputs;
        if (const auto bytes = field(entry, "parameters", asBytes); bytes > 0) {
            const std::string path = name + ".weight";
            op.inputs.push_back(addTensor({path,
                                           path,
                                           TensorRole::Parameter,
                                           DType::Float32,
                                           {{(*bytes + 3) / 4}},
                                           {{1}},
                                           field(entry, "trainable", asFlag).value_or(true)}));
        }
        for (const std::string& before : field(entry, "after", asNames).value_or(std::vector<std::string>())) {
            if (!ops_.contains(before)) refuse("after: no layer is named '{:.200}'", before);
            op.after.push_back(ops_.at(before));
        }
        field(entry, "arguments", [&](JsonView arguments) {
            if (!arguments.isObject()) refuse("it must be a JSON object");
            for (const auto& item : arguments.members())
                op.arguments.push_back({std::string(item.key), argumentOf(item.value, op)});
            return true;
        });
    }

    static Argument::Value numbersOf(const std::vector<JsonView>& items) {
        if (std::ranges::all_of(items, &JsonView::isInteger)) {
            Shape integers;
            std::ranges::transform(items, std::back_inserter(integers), &JsonView::integer);
            return fixedSizes(integers);
        }
        std::vector<double> reals;
        std::ranges::transform(items, std::back_inserter(reals), &JsonView::number);
        return reals;
    }

    Argument::Value argumentOf(JsonView value, const Op& op) const {
        const auto named = [&](JsonView name) { return name.isNull() ? TensorId() : tensorNamed(asText(name)); };
        const auto input = [&](JsonView name) {
            const TensorId id = named(name);
            if (std::ranges::find(op.inputs, id) == op.inputs.end())
                refuse("'{:.200}' is not among the layer's inputs", asText(name));
            return id;
        };
        if (value.isNull()) return {};
        if (value.isText()) return asText(value);
        if (value.isFlag()) return Size{value.flag() ? 1 : 0};
        if (value.isInteger()) return Size{value.integer()};
        if (value.isNumber()) return value.number();
        if (value.isList()) return numbersOf(value.items());
        if (value.contains("number")) return parseNumber<double>(asText(value.at("number"))).value_or(0);
        if (value.contains("tensor")) return input(value.at("tensor"));
        std::vector<TensorId> ids;
        std::ranges::transform(value.at("tensors").items(), std::back_inserter(ids), named);
        return ids;
    }

    /// Unless the file says otherwise, whatever no layer reads.
    void chooseOutputs() {
        const auto readStated = [&](JsonView names) {
            for (const std::string& name : asNames(names)) appendNamed(name, graph_.outputs);
            return true;
        };
        if (field(header_, "outputs", readStated)) return;
        Table<TensorId, char> read(graph_.tensors.size(), 0);
        for (const Op& op : graph_.ops) {
            for (const TensorId input : op.inputs) read[input] = 1;
        }
        for (const Op& op : graph_.ops)
            std::ranges::copy_if(op.outputs, std::back_inserter(graph_.outputs),
                                 [&](TensorId id) { return read[id] == 0; });
    }

    JsonView header_;
    std::vector<JsonView> list_;
    const std::stop_token& stop_;
    Graph graph_;
    Scopes scopes_;
    NameMap<TensorId> tensors_;
    NameMap<OpId> ops_;
    std::unordered_map<int, TensorId> tiedTo_;
    std::vector<TensorId> previous_;  ///< What a layer reads if it does not say.
    std::vector<std::pair<TensorId, std::string>> held_;
    std::size_t edges_ = 0;
    int connected_ = 0;
    bool namesModules_ = false;
};

}  // namespace
}  // namespace tidemark::layers

namespace tidemark {

Graph readLayers(JsonView document, const std::stop_token& stop) {
    using namespace layers;
    if (!document.isList()) {
        allowOnlyKeys(document,
                      {"format", "version", "layers", "outputs", "modules", "assumptions", "captured", "$schema"},
                      "the graph");
        if (!document.contains("layers")) refuse("the graph has no layers");
    }
    if (const auto format = field(document, "format", asText); format && *format != formatName)
        refuse("its format is '{:.60}', not '{}'", *format, formatName);
    if (const auto version = field(document, "version", asBytes); version && *version != 1)
        refuse("it is of version {}, and this Tidemark reads version 1", *version);
    return LayersReader(document, document.find("layers").value_or(document), stop).read();
}

}  // namespace tidemark
