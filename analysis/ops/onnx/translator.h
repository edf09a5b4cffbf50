#pragma once

#include <map>
#include <set>

#include "analysis/graph/arguments.h"
#include "analysis/ops/onnx/call.h"
#include "analysis/step/step.h"

namespace tidemark::onnx {

/// Runs an ONNX graph's rules at the user's sizes, and collects the ATen calls that they give in a graph of their own.
class Translator {
public:
    /// The step has its graph, setup and symbols.
    explicit Translator(const Step& step) : step_(step) {}

    /// Throws InputError, or UnboundSizes for a size that only the user can give.
    void run();

    Graph lowered;
    Table<TensorId, Operand> operands;  ///< For each tensor of the file.
    Table<OpId, OpId> sourceOf;         ///< For each lowered operator, the file's.

    // What follows is for rules.

    Operands emit(std::string_view type, const Operands& inputs, Operands results, Arguments arguments);
    bool training() const { return step_.setup.mode == Mode::Train; }
    TensorId tensorOf(const Operand& operand);
    /// Runs a branch or one turn of a loop. `inputs` are its own, followed by those of outer scopes.
    Operands runBody(const Graph& body, const Operands& inputs);
    /// The outer tensors that a body of the running operator reads.
    Operands capturesOf(const Op& op, const Graph& body) const;
    /// The size that the setup gives under this name. Throws UnboundSizes.
    std::int64_t ask(const std::string& name);
    void assume(const std::string& sentence);
    /// Counts work that emits nothing towards the limit.
    void spend(std::int64_t steps);

private:
    Operand place(const Tensor& tensor);
    TensorId addTensor(std::string name, const Operand& like, TensorRole role);
    void runOp(const Graph& graph, const Op& op, Table<TensorId, Operand>& scope);
    void infer(const Graph& graph, const OnnxRule& rule, Call& call);
    void runUnknown(const Graph& graph, Call& call);
    bool takeDeclaredShapes(const Graph& graph, Call& call) const;
    void addOutput(const Operand& operand);
    void checkDimsWereUsed() const;

    const Step& step_;
    OpId current_;
    const Table<TensorId, Operand>* scope_ = nullptr;
    std::map<std::pair<DType, Shape>, TensorId> constants_;
    std::set<std::string> used_;  ///< Names of sizes that were asked for.
    std::int64_t steps_ = 0;
};

}  // namespace tidemark::onnx
