#include "src/io/pt2/reader.h"

#include <algorithm>
#include <map>
#include <sstream>

#include "analysis/forward/loop.h"
#include "analysis/graph/validate.h"
#include "analysis/ops/recurrent.h"
#include "src/io/pt2/capture_record.h"
#include "src/io/pt2/nodes.h"
#include "src/io/pt2/recording.h"
#include "src/io/pt2/tying.h"

namespace tidemark {
namespace {

constexpr Bytes largestEntry = Bytes{2} << 30;

constexpr std::string_view legacyEntry = "serialized_exported_program.json";  // Up to PyTorch 2.7.

class Pt2Reader {
public:
    Pt2Reader(const ZipArchive& archive, const std::stop_token& stop) : archive_(archive), stop_(stop) {}

    Graph read() {
        const std::string entry = graphEntry();
        const JsonView program = parseProgram(archive_.read(entry, largestEntry));
        const JsonView module = program.at("graph_module");
        nodes_.addBody(scope_, module.at("graph"));
        readSignature(module.at("signature"));
        values_.checkAllDescribed();
        linkProducers(graph_);
        readSymbols(program.at("range_constraints"));
        followVersion(std::string(program.textAt("torch_version")));

        const std::string top = entry.substr(0, entry.rfind("models/"));
        const std::string model = std::filesystem::path(entry).stem().string();
        const std::string record = top + "extra/tidemark.json";
        const std::string weights = top + "data/weights/" + model + "_weights_config.json";
        if (archive_.has(record)) {
            readCaptureRecord(parseJson(archive_.read(record, largestEntry)), graph_, scope_, values_);
        } else if (archive_.has(weights)) {
            WeightTying(graph_).readTying(parseJson(archive_.read(weights, largestEntry)).at("config"));
        } else {
            WeightTying(graph_).inferTying();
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

    /// Nodes and tensors are nearly all of the text, so each is converted and discarded in turn.
    JsonView parseProgram(std::string text) {
        const auto addNode = [this](std::string_view /*key*/, JsonView node) {
            throwIfStopped(stop_);
            nodes_.add(scope_, node);
        };
        const auto addTensor = [this](std::string_view name, JsonView meta) {
            throwIfStopped(stop_);
            values_.describeTensor(scope_, name, meta);
        };
        return parser_.parseInParts(std::move(text), "/graph_module/graph",
                                    {{"nodes", addNode}, {"tensor_values", addTensor}});
    }

    void readSignature(JsonView signature) {
        static const std::map<std::string_view, std::pair<TensorRole, const char*>> lifted{
            {"parameter", {TensorRole::Parameter, "parameter_name"}},
            {"buffer", {TensorRole::Buffer, "buffer_name"}},
            {"tensor_constant", {TensorRole::Constant, "tensor_constant_name"}},
        };
        for (const JsonView spec : signature.at("input_specs").items()) {
            for (const auto& item : spec.members()) {
                if (const auto kind = lifted.find(item.key); kind != lifted.end()) {
                    const TensorId id = values_.tensor(scope_, item.value.at("arg").at("name").text());
                    graph_.tensors[id].role = kind->second.first;
                    graph_.tensors[id].path = item.value.at(kind->second.second).text();
                } else if (item.key == "user_input") {
                    appendTensors(item.value.at("arg"), graph_.inputs);
                }
            }
        }
        for (const TensorId input : graph_.inputs) graph_.tensors[input].role = TensorRole::Input;
        for (const JsonView spec : signature.at("output_specs").items()) {
            if (spec.contains("user_output")) appendTensors(spec.at("user_output").at("arg"), graph_.outputs);
        }
    }

    void appendTensors(JsonView argument, std::vector<TensorId>& list) {
        std::ranges::copy_if(values_.tensorsIn(scope_, argument), std::back_inserter(list),
                             [](TensorId id) { return bool(id); });
    }

    /// An input's first size is the batch, and the second of token ids or a mask is the sequence.
    void readSymbols(JsonView constraints) {
        std::map<std::string_view, JsonView> ranges;
        for (const auto& [name, range] : constraints.members()) ranges.insert_or_assign(name, range);
        for (Symbol& symbol : graph_.symbols) {
            const auto range = ranges.find(symbol.name);
            if (range == ranges.end()) continue;
            if (const JsonView min = range->second.at("min_val"); min.isNumber()) symbol.min = min.integer();
            if (const JsonView max = range->second.at("max_val"); max.isNumber()) symbol.max = max.integer();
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

    void followVersion(const std::string& text) {
        std::pair<int, int> version;
        char dot = 0;
        std::istringstream(text) >> version.first >> dot >> version.second;
        for (Op& op : graph_.ops) {
            if (op.type == loopEnd && version >= std::pair(2, 11))
                op.arguments.push_back({std::string(leanMap), Size{1}});
            if (op.type == "lstm" && version >= std::pair(2, 14))
                op.arguments.push_back({std::string(leanLstm), Size{1}});
        }
    }

    /// Early versions write that no parameter needs a gradient, whatever the model says.
    void trainUnmarkedParameters() {
        if (std::ranges::any_of(graph_.tensors, &Tensor::requiresGrad)) return;
        for (Tensor& tensor : graph_.tensors) tensor.requiresGrad = tensor.role == TensorRole::Parameter;
        graph_.assumptions.emplace_back("The file does not say which parameters are frozen, so all are trained.");
    }

    const ZipArchive& archive_;
    const std::stop_token& stop_;
    JsonParser parser_;
    Graph graph_;
    ExportScope scope_;
    ExportValues values_{graph_};
    ExportNodes nodes_{graph_, values_};
};

}  // namespace

Graph readPt2(const ZipArchive& archive, const std::stop_token& stop) {
    if (isRecording(archive)) return readRecording(archive, stop);
    return readingJson([&] { return Pt2Reader(archive, stop).read(); });
}

}  // namespace tidemark
