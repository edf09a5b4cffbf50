#pragma once

#include "analysis/forward/program.h"
#include "analysis/placement/exchange.h"
#include "analysis/placement/structure.h"

namespace tidemark {

/// One rank's program in the making. Each kind of parallelism shrinks `step.shapes` to the rank's part, and has
/// operators exchange what they then lack.
struct RankProgram {
    Step& step;
    Program& program;
    Structure& structure;
    Exchange exchange;

    /// Passes a tensor through `change` as soon as it is made, after any earlier change. An input is left as it is.
    void whenMade(TensorId tensor, std::function<Value(Value)> change) const;
    /// Has an operator take its own part of an input of which the rank has more.
    void takePart(OpId op, int input, Shape shape) const;
};

void splitSequence(const RankProgram& rank);
/// `heads` marks the linear layers that make logits.
void splitTensors(const RankProgram& rank, const Table<OpId, char>& heads);
void splitExperts(const RankProgram& rank);

/// Cross-entropy over logits of which each rank has some classes, as PyTorch's `loss_parallel` runs it.
Value parallelCrossEntropy(const Exchange& exchange, Value logits, Value target, const Shape& shape);

bool splitsSequence(const Setup& setup);

}  // namespace tidemark
