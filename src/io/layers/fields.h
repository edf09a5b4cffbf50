#pragma once

#include <span>

#include "analysis/graph/graph.h"
#include "analysis/support/units.h"
#include "src/io/json_view.h"

// The values of a hand-written graph. Each may also be text, as everything is in DOT. Failures are InputErrors.
namespace tidemark::layers {

inline constexpr std::string_view formatName = "tidemark-graph";
inline constexpr std::array<std::string_view, 5> roleNames{"layer", "parameter", "buffer", "constant", "input"};

/// A time or an amount of matrix arithmetic.
struct Cost {
    double amount = 0;
    bool isTime = true;
};

std::string asText(JsonView value);
std::vector<std::string> asNames(JsonView value);  ///< A list, or one name.
bool asFlag(JsonView value);
Bytes asBytes(JsonView value);
Cost asCost(JsonView value);
Shape asShape(JsonView value);  ///< A list, or "8x1024".
DType asDType(JsonView value);
/// The position of a word among `choices`, in any letter case.
std::size_t asChoice(JsonView value, std::span<const std::string_view> choices);

/// Reads a field if it is there, putting its name before any error.
template <class Read>
auto field(JsonView object, std::string_view key, Read read) -> std::optional<decltype(read(object))> {
    const auto found = object.find(key);
    if (!found || found->isNull()) return std::nullopt;
    try {
        return read(*found);
    } catch (const InputError& error) {
        refuse("{}: {}", key, error.what());
    }
}

/// From an entry's `activation`, or its `shape`, `dtype` and `strides`.
Tensor describedTensor(JsonView entry, std::string name);
/// Gives the operator its stated times and, if it is a plain layer, the arguments of its rule.
void stateCosts(JsonView entry, Op& op);

/// How a list of module calls names one: "layer1.relu", and "layer1.relu@1" for the second call.
std::string frameName(std::string_view path, int ordinal);
std::string_view pathOfFrame(std::string_view frame);

}  // namespace tidemark::layers
