#pragma once

#include <QString>

#include "src/document/state.h"

namespace tidemark {

/// One cause of a tensor's life: "Saved for the backward pass of" and "layers.3.mlp: mul".
struct Reason {
    QString words;
    OpId op;                 ///< The operator that ends the sentence, if any.
    bool continues = false;  ///< The reason before it has the same words.

    QString opening() const { return continues ? "and of" : words; }
};

/// Why this copy of a tensor exists for as long as it does, under the result's plan. The last reason lasts longest.
std::vector<Reason> whyAlive(const Result& result, const Lifetime& lifetime);

/// "layers.3.mlp: mul"
QString nameOfOp(const Model& model, OpId op);
QString sentenceOf(const Model& model, const Reason& reason);

}  // namespace tidemark
