#pragma once

#include <unordered_map>

#include "analysis/graph/graph.h"
#include "src/io/json_view.h"
#include "src/io/name_map.h"

namespace tidemark {

/// The names of one graph or subgraph. A name may be used before the file says what it is.
struct ExportScope {
    NameMap<TensorId> tensors;
    std::unordered_map<std::string, std::shared_ptr<SizeExpression>> sizes;
};

/// Turns the values of torch.export's schema (sizes, tensors, arguments) into the Graph's.
class ExportValues {
public:
    explicit ExportValues(Graph& graph) : graph_(graph) {}

    TensorId tensor(ExportScope& scope, std::string_view name);
    /// The tensors that an argument or an output names, if any.
    std::vector<TensorId> tensorsIn(ExportScope& scope, JsonView argument);
    Argument::Value argument(ExportScope& scope, JsonView argument);

    Size size(JsonView symInt);
    /// A new size that depends on data, for the user to give.
    Size unknownSize(std::string_view name);

    void describeTensor(ExportScope& scope, std::string_view name, JsonView meta);
    void describeSizes(ExportScope& scope, JsonView symIntValues);

    /// Throws InputError if a tensor was named but never described.
    void checkAllDescribed() const;

    static DType dtype(JsonView scalarType);

private:
    Size sizeArgument(ExportScope& scope, JsonView symIntArgument);
    int symbol(std::string_view name);

    Graph& graph_;
    Table<TensorId, char> described_;
    std::unordered_map<std::string, std::shared_ptr<const SizeExpression>> formulas_;
    std::unordered_map<std::string, int> symbols_;
};

}  // namespace tidemark
