#pragma once

#include <string_view>
#include <unordered_map>

#include "analysis/ops/primitives.h"

namespace tidemark {

/// One operator of the graph as its rule sees it: arguments bound, tensors replaced by the Tracer's values.
/// A missing or ill-fitting argument throws std::out_of_range.
struct Invocation {
    Tracer& t;
    const Op& op;
    Values inputs;  ///< Parallel to `op.inputs`.
    bool inPlace = false;
    bool autocasting = false;
    bool namesFloat32 = false;  ///< It asks for float32 itself, which a float32 export cannot tell from `x.dtype`.
    std::optional<DType> followedType;  ///< Otherwise the present type of that `x`, where it is known.
    bool padded = false;

    Value input(int index) const { return inputs.at(index); }
    Value tensor(std::string_view name) const;  ///< Null if absent, or a number.
    std::int64_t integer(std::string_view name, std::int64_t fallback) const;
    Shape integers(std::string_view name) const;
    double number(std::string_view name, double fallback) const;
    std::string_view text(std::string_view name, std::string_view fallback) const;
    bool has(std::string_view name) const;

    const Shape& shape(int output = 0) const;
    /// The exported type, changed as far as the setup has changed the inputs' types.
    DType type(int output = 0) const;
    /// The type of a result that the call names outright, as `to` and the factories do.
    DType statedType(int output = 0) const;
    Layout contiguous(int output = 0) const { return contiguousLayout(shape(output), type(output)); }
    Layout exportedLayout(int output = 0) const;
    /// The one kernel of an element-wise operator, in place or not. It has the operator's name unless given another.
    Value runElementwise(std::string_view kernel = {}) const;
    bool training() const { return t.step().setup.mode == Mode::Train; }
};

/// Convolution libraries pad both sides alike, so an uneven `padding="same"` takes a copy first. It does so only once.
void padForSameSize(Invocation& c);

/// What autocast does to an operator's floating inputs.
enum class Autocast : std::uint8_t { Leave, Lower, LowerOnCuda, Float32, Float32OnCuda, Float32OnCpu };

struct OnnxRule;

/// Runs an operator's kernels on the Tracer and records its backward. Gives one value for each output,
/// or none, before doing anything, for a form of the operator that it does not model.
struct Rule {
    std::function<Values(Invocation&)> lower;
    Autocast autocast = Autocast::Leave;
    std::shared_ptr<const OnnxRule> onnx;  ///< For an ONNX operator: its shapes, and the ATen calls that it becomes.
};

/// The operator table. Each family adds its entries in the file that holds their rules.
class RuleTable {
public:
    static const RuleTable& instance();

    /// An in-place operator (`relu_`) uses the rule of its plain twin. Null if there is none.
    const Rule* find(std::string_view type) const;

    void add(std::initializer_list<std::string_view> types, const std::function<Values(Invocation&)>& lower,
             Autocast autocast = Autocast::Leave);
    void add(std::string_view type, Rule rule) { rules_[type] = std::move(rule); }

private:
    std::unordered_map<std::string_view, Rule> rules_;
};

void addViewRules(RuleTable& table);
void addPointwiseRules(RuleTable& table);
void addFormulaRules(RuleTable& table);
void addRandomRules(RuleTable& table);
void addContractionRules(RuleTable& table);
void addRecurrentRules(RuleTable& table);
void addReductionRules(RuleTable& table);
void addMovementRules(RuleTable& table);
void addMatrixRules(RuleTable& table);
void addFourierRules(RuleTable& table);
void addLookupRules(RuleTable& table);
void addImageRules(RuleTable& table);
void addNormRules(RuleTable& table);
void addAttentionRules(RuleTable& table);
void addLossRules(RuleTable& table);
void addStatedLayerRule(RuleTable& table);
void addOnnxRules(RuleTable& table);

/// Arguments by which capture says what autograd saved for an operator, and the most that its backward added to that.
inline constexpr std::string_view recordedSaves = "recorded_saves";
inline constexpr std::string_view recordedBackwardBytes = "backward_bytes";

/// The compiler's copy of a convolution's operand. It is no operator of the model, so no plan can name it.
inline constexpr std::string_view channelsLastCopy = "channels_last";

/// For an operator without a rule: it makes a gradient for each input. Unless capture saw what it saves, that is every
/// input and output.
Values lowerUnknown(Invocation& call);

bool isInPlace(std::string_view type);

}  // namespace tidemark
