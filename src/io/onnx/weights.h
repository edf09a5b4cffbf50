#pragma once

#include <unordered_map>
#include <unordered_set>

#include "src/io/onnx/messages.h"

namespace tidemark::onnx {

/// Decides which stored tensors are parameters. ONNX does not say, so this goes by what PyTorch's exporter noted
/// about each, and otherwise by how operators use it.
class Weights {
public:
    Weights(Graph& graph, bool fromPyTorch) : graph_(graph), fromPyTorch_(fromPyTorch) {}

    void readSignature(const Metadata& ofGraph);
    void noteStored(TensorId id, bool isInitializer);
    void noteOrigin(TensorId id, const Metadata& metadata);
    void noteUse(TensorId id, const NodeMessage& node, int position);

    void assignRoles();
    /// Gives a weight that the exporter renamed the path of the module that reads it.
    void nameByModule();

private:
    /// In rising order of how much it says.
    enum class Use : std::uint8_t { None, Setting, Arithmetic, Statistic, Weight };

    struct Stored {
        bool isInitializer = false;
        Use use = Use::None;
        std::optional<TensorRole> stated;
    };

    TensorRole roleOf(const Tensor& tensor, const Stored& stored) const;

    Graph& graph_;
    bool fromPyTorch_;
    std::unordered_set<std::string_view> parameters_;
    std::unordered_map<int, Stored> stored_;
};

/// For a file from one of PyTorch's exporters, which leave traces of the folding in their names.
void markFoldedBatchNorms(Graph& graph);

/// Adds to the graph's assumptions how a file exported for inference differs from the model that trains.
void noteWhatDiffersFromTraining(Graph& graph, bool fromPyTorch);

}  // namespace tidemark::onnx
