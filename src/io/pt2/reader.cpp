#include "src/io/pt2/reader.h"

#include <algorithm>
#include <map>
#include <sstream>

#include "analysis/graph/validate.h"
#include "analysis/step/custom_function.h"
#include "analysis/step/loop.h"
#include "src/io/pt2/nodes.h"

namespace tidemark {
namespace {

constexpr Bytes largestEntry = Bytes{2} << 30;

constexpr std::string_view legacyEntry = "serialized_exported_program.json";  // Up to PyTorch 2.7.

class Pt2Reader {
public:
    Pt2Reader(const ZipArchive& archive, const std::stop_token& stop) : archive_(archive), stop_(stop) {}

    Graph read() {
        const std::string entry = graphEntry();
        const Json program = parseProgram(archive_.read(entry, largestEntry));
        const Json& module = program.at("graph_module");
        values_.describeSizes(scope_, module.at("graph").at("sym_int_values"));
        readSignature(module.at("signature"));
        values_.checkAllDescribed();
        linkProducers(graph_);
        readSymbols(program.at("range_constraints"));
        followVersion(program.value("torch_version", ""));

        const std::string top = entry.substr(0, entry.rfind("models/"));
        const std::string model = std::filesystem::path(entry).stem().string();
        const std::string record = top + "extra/tidemark.json";
        const std::string weights = top + "data/weights/" + model + "_weights_config.json";
        if (archive_.has(record)) {
            readRecord(parseJson(archive_.read(record, largestEntry)));
        } else if (archive_.has(weights)) {
            readTying(parseJson(archive_.read(weights, largestEntry)).at("config"));
        } else {
            inferTying();
        }
        if (entry == legacyEntry) trainUnmarkedParameters();
        if (!graph_.captured) nodes_.inferVariables();
        return std::move(graph_);
    }

private:
    std::string graphEntry() const {
        const auto& names = archive_.names();
        const auto found = std::ranges::find_if(names, [](const std::string& name) {
            const std::filesystem::path path(name);
            const bool current = path.parent_path().filename() == "models" && path.extension() == ".json" &&
                                 !name.starts_with("__MACOSX");
            return current || name == legacyEntry;
        });
        if (found != names.end()) return *found;
        const auto holds = [&](std::string_view end) {
            return std::ranges::any_of(names, [&](const std::string& name) { return name.ends_with(end); });
        };
        refuse("this {} holds no exported graph; write one with tidemark.capture(model, args, \"model.pt2\")",
               holds("constants.pkl") ? "TorchScript file"
               : holds("data.pkl")    ? "torch.save file"
                                      : "zip archive");
    }

    /// Nodes and tensors are converted as they are parsed and then discarded: a DOM of them takes ten times the text.
    Json parseProgram(const std::string& text) {
        constexpr int listDepth = 3;
        std::array<std::string, listDepth + 2> keys;
        return Json::parse(text, [&](int depth, Json::parse_event_t event, Json& parsed) {
            if (depth > deepestJson) refuse("the graph is nested more than {} deep", deepestJson);
            if (depth > listDepth + 1) return true;
            if (event == Json::parse_event_t::key) keys[depth] = parsed.get<std::string>();
            if (event != Json::parse_event_t::object_end || depth != listDepth + 1 || keys[listDepth - 1] != "graph")
                return true;
            throwIfStopped(stop_);
            if (keys[listDepth] == "nodes") nodes_.add(scope_, parsed);
            if (keys[listDepth] == "tensor_values") values_.describeTensor(scope_, keys[listDepth + 1], parsed);
            return false;
        });
    }

    void readSignature(const Json& signature) {
        static const std::map<std::string, std::pair<TensorRole, const char*>> lifted{
            {"parameter", {TensorRole::Parameter, "parameter_name"}},
            {"buffer", {TensorRole::Buffer, "buffer_name"}},
            {"tensor_constant", {TensorRole::Constant, "tensor_constant_name"}},
        };
        for (const Json& spec : signature.at("input_specs")) {
            for (const auto& item : spec.items()) {
                if (const auto kind = lifted.find(item.key()); kind != lifted.end()) {
                    const TensorId id = values_.tensor(scope_, item.value().at("arg").at("name"));
                    graph_.tensors[id].role = kind->second.first;
                    graph_.tensors[id].path = item.value().at(kind->second.second);
                    byPath_[graph_.tensors[id].path] = id;
                } else if (item.key() == "user_input") {
                    appendTensors(item.value().at("arg"), graph_.inputs);
                }
            }
        }
        for (const TensorId input : graph_.inputs) graph_.tensors[input].role = TensorRole::Input;
        for (const Json& spec : signature.at("output_specs")) {
            if (spec.contains("user_output")) appendTensors(spec.at("user_output").at("arg"), graph_.outputs);
        }
    }

    void appendTensors(const Json& argument, std::vector<TensorId>& list) {
        std::ranges::copy_if(values_.tensorsIn(scope_, argument), std::back_inserter(list),
                             [](TensorId id) { return bool(id); });
    }

    /// An input's first size is the batch, and the second of token ids or a mask is the sequence.
    void readSymbols(const Json& constraints) {
        for (Symbol& symbol : graph_.symbols) {
            const auto range = constraints.find(symbol.name);
            if (range == constraints.end()) continue;
            if (range->at("min_val").is_number()) symbol.min = range->at("min_val");
            if (range->at("max_val").is_number()) symbol.max = range->at("max_val");
        }
        std::map<std::string, std::int64_t> valueOfLabel;
        for (const TensorId id : graph_.inputs) {
            const Tensor& input = graph_.tensors[id];
            for (std::size_t dim = 0; dim < input.shape.size(); ++dim) {
                const auto& formula = input.shape[dim].formula;
                if (!formula || formula->kind != SizeExpression::Kind::Symbol) continue;
                Symbol& symbol = graph_.symbols[formula->symbol];
                if (symbol.label != symbol.name) continue;
                const std::string usual = dim == 0 ? "batch" : dim == 1 && input.shape.size() <= 3 ? "sequence" : "";
                const bool fits =
                    !usual.empty() && valueOfLabel.emplace(usual, symbol.exported).first->second == symbol.exported;
                symbol.label = fits ? usual : fmt::format("{}.{}", input.name, dim);
            }
        }
    }

    void tie(const std::vector<std::string>& paths) {
        TensorId first;
        for (const std::string& path : paths) {
            const auto found = byPath_.find(path);
            if (found == byPath_.end() || found->second == first || graph_.tensors[found->second].tiedTo) continue;
            Tensor& tensor = graph_.tensors[found->second];
            if (!first) first = found->second;
            // Tensors that share a storage but not a shape are parts of one flat buffer.
            const bool same =
                std::ranges::equal(tensor.shape, graph_.tensors[first].shape, {}, &Size::exported, &Size::exported);
            if (first != found->second && same) tensor.tiedTo = first;
        }
    }

    void readTying(const Json& config) {
        std::map<std::string, std::vector<std::string>> sharers;
        for (const auto& item : config.items()) {
            const Json meta = item.value().value("tensor_meta", Json());
            sharers[item.value().at("path_name").dump() + (meta.is_object() ? meta.at("storage_offset").dump() : "")]
                .push_back(item.key());
        }
        // Without real weights torch files them all under one name, which says nothing about tying.
        const bool weightless = config.size() > 2 && sharers.size() == 1;
        if (!weightless) {
            for (const auto& [storage, paths] : sharers) tie(paths);
        } else {
            inferTying();
        }
    }

    /// An export uses one name of a tied weight throughout, so a module then reads a parameter that is not its own.
    void inferTying() {
        Table<TensorId, char> read(graph_.tensors.size(), 0);
        for (const Op& op : graph_.ops) {
            for (const TensorId input : op.inputs) read[input] = 1;
        }
        for (const Op& op : graph_.ops) {
            for (const TensorId input : op.inputs) {
                const std::string& path = graph_.tensors[input].path;
                if (graph_.tensors[input].role != TensorRole::Parameter) continue;
                const std::string own =
                    fmt::format("{}.{}", graph_.calls[op.call].path, path.substr(path.rfind('.') + 1));
                if (const auto twin = byPath_.find(own); twin != byPath_.end() && read[twin->second] == 0)
                    tie(twin->second < input ? std::vector{own, path} : std::vector{path, own});
            }
        }
        graph_.assumptions.emplace_back(
            "The file does not list tied weights, so some may be counted twice; tidemark.capture records them.");
    }

    void followVersion(const std::string& text) {
        std::pair<int, int> version;
        char dot = 0;
        std::istringstream(text) >> version.first >> dot >> version.second;
        for (Op& op : graph_.ops) {
            if (op.type == loopEnd && version >= std::pair(2, 11))
                op.arguments.push_back({std::string(leanMap), Size{1}});
        }
    }

    /// Early versions write that no parameter needs a gradient, whatever the model says.
    void trainUnmarkedParameters() {
        if (std::ranges::any_of(graph_.tensors, &Tensor::requiresGrad)) return;
        for (Tensor& tensor : graph_.tensors) tensor.requiresGrad = tensor.role == TensorRole::Parameter;
        graph_.assumptions.emplace_back("The file does not say which parameters are frozen, so all are trained.");
    }

    void readFunction(const Json& function) {
        const auto named = [&](const Json& name) {
            const auto found = scope_.tensors.find(name.get<std::string>());
            return found != scope_.tensors.end() ? found->second : TensorId();
        };
        const TensorId first = named(function.at("first"));
        const TensorId last = named(function.at("last"));
        if (!first || !last) return;
        std::vector<TensorId> saved;
        std::ranges::transform(function.at("saved"), std::back_inserter(saved), named);
        const auto bytes = function.find("backward_bytes");
        markCustomFunction(graph_, graph_.tensors[first].producer, graph_.tensors[last].producer, saved,
                           bytes != function.end() ? std::optional(values_.size(*bytes)) : std::nullopt);
    }

    void readRecord(const Json& record) {
        graph_.captured = true;
        for (const Json& paths : record.value("tied", Json::array())) tie(paths);
        for (const Json& path : record.value("frozen", Json::array())) {
            if (const auto found = byPath_.find(path); found != byPath_.end())
                graph_.tensors[found->second].requiresGrad = false;
        }
        const Json held = record.value("held", Json::object());
        for (const auto& item : held.items()) {
            const auto tensor = scope_.tensors.find(item.key());
            const auto until = scope_.tensors.find(item.value());
            if (tensor != scope_.tensors.end() && until != scope_.tensors.end())
                graph_.tensors[tensor->second].heldUntil = graph_.tensors[until->second].producer;
        }
        for (const Json& function : record.value("functions", Json::array())) readFunction(function);
        for (const Json& name : record.value("cached", Json::array())) {
            const auto tensor = scope_.tensors.find(name);
            if (const OpId maker = tensor != scope_.tensors.end() ? graph_.tensors[tensor->second].producer : OpId())
                graph_.ops[maker].arguments.push_back({std::string(cachedInInference), Size{1}});
        }
        const Json labels = record.value("symbols", Json::object());
        for (Symbol& symbol : graph_.symbols) symbol.label = labels.value(symbol.name, symbol.label);
        // A batch of one is traced as two.
        if (record.value("sizes", Json::object()).value("batch", Json()) == 1) {
            for (Symbol& symbol : graph_.symbols) symbol.exported = symbol.label == "batch" ? 1 : symbol.exported;
        }
        std::multimap<std::string_view, ModuleCall*> calls;
        for (ModuleCall& call : graph_.calls) calls.emplace(call.path, &call);
        for (const Json& entry : record.value("calls", Json::array())) {
            for (auto [found, end] = calls.equal_range(entry.at("module").get_ref<const std::string&>()); found != end;
                 ++found) {
                ModuleCall& call = *found->second;
                if (entry.value("call", call.ordinal) != call.ordinal) continue;
                call.cannotRecompute = entry.value("cannot_recompute", call.cannotRecompute);
                call.codeBefore = entry.value("code_before", call.codeBefore);
            }
        }
    }

    const ZipArchive& archive_;
    const std::stop_token& stop_;
    Graph graph_;
    ExportScope scope_;
    ExportValues values_{graph_};
    ExportNodes nodes_{graph_, values_};
    std::map<std::string, TensorId> byPath_;
};

}  // namespace

Graph readPt2(const ZipArchive& archive, const std::stop_token& stop) {
    return readingJson([&] { return Pt2Reader(archive, stop).read(); });
}

}  // namespace tidemark
