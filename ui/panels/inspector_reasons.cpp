#include "ui/panels/inspector_reasons.h"

#include <algorithm>
#include <map>

#include "ui/theme/words.h"

namespace tidemark {
namespace {

constexpr std::size_t mostReasons = 6;

Reason lastRunReason(const Result& result, const Lifetime& lifetime) {
    const auto& runs = result.evaluation.schedule.runs;
    if (lifetime.last + 1 == runs.size()) return {"Held to the end of the step"};
    const Kernel& kernel = result.model->step.kernels[runs[lifetime.last].kernel];
    if (kernel.phase == Phase::Update) return {"Held until the optimizer's " + literal(kernel.name)};
    if (!kernel.op) return {"Held until " + literal(kernel.name)};
    return {runs[lifetime.last].repeat       ? "Held until the recomputation of"
            : kernel.phase == Phase::Forward ? "Freed in the forward pass, after"
                                             : "Held until the backward pass of",
            kernel.op};
}

/// Gives each reason once, followed by the other operators that it holds for.
std::vector<Reason> saidOnce(const Model& model, const std::vector<Reason>& reasons) {
    std::vector<Reason> said;
    QStringList sentences;
    for (std::size_t i = 0; i < reasons.size(); ++i) {
        const QString sentence = sentenceOf(model, reasons[i]);
        if (sentences.contains(sentence)) continue;
        sentences << sentence;
        const bool continues = i > 0 && reasons[i - 1].words == reasons[i].words;
        if (said.size() < mostReasons) said.push_back({reasons[i].words, reasons[i].op, continues});
    }
    if (sentences.size() > mostReasons)
        said.back() = {"and " + countText(static_cast<qint64>(sentences.size() - mostReasons + 1), "more operator")};
    return said;
}

/// The backward operators that read this copy, and the recomputations that start from it.
std::vector<Reason> activationReasons(const Result& result, const Lifetime& lifetime) {
    const Step& step = result.model->step;
    const auto& runs = result.evaluation.schedule.runs;
    std::map<int, OpId> savers;  // By the first kernel of their backward.
    for (const Save& save : step.saves)
        if (save.storage == lifetime.storage && !save.use.empty()) savers[save.use.begin] = save.op;

    std::vector<Reason> reasons;
    const bool remade = lifetime.category == Category::Recomputed;
    bool feedsRecomputation = false;
    for (int run = lifetime.first; run <= lifetime.last; ++run) {
        const Kernel& kernel = step.kernels[runs[run].kernel];
        if (const auto saver = savers.find(runs[run].kernel); saver != savers.end()) {
            const QString words = remade ? "Recomputed for the backward pass" : "Saved for the backward pass";
            reasons.push_back({words + (saver->second ? " of" : ""), saver->second});
        } else if (runs[run].repeat && !feedsRecomputation && std::ranges::count(kernel.reads, lifetime.storage) > 0) {
            reasons.push_back({remade ? "Recomputed on the way to" : "Held as a checkpoint, to recompute", kernel.op});
            feedsRecomputation = true;
        }
    }
    if (reasons.empty()) {
        if (!result.evaluation.outlastsForward(lifetime))
            reasons.push_back(
                {savers.empty() ? "No backward operator needs it" : "The plan makes it again for backward"});
        reasons.push_back(lastRunReason(result, lifetime));
    }
    return saidOnce(*result.model, reasons);
}

}  // namespace

std::vector<Reason> whyAlive(const Result& result, const Lifetime& lifetime) {
    if (!lifetime.storage)
        return {{"A checkpoint holds it so that recomputation draws the same random numbers"},
                lastRunReason(result, lifetime)};
    switch (result.model->step.storages[lifetime.storage].role) {
        case StorageRole::Weight:
            return {{"Part of the model"}, lastRunReason(result, lifetime)};
        case StorageRole::OptimizerState:
            return {{"The optimizer keeps it from step to step"}};
        case StorageRole::Gradient:
            return {{"A parameter's gradient, for the optimizer to read"}, lastRunReason(result, lifetime)};
        case StorageRole::Temporary:
            return {lastRunReason(result, lifetime)};
        default:
            return activationReasons(result, lifetime);
    }
}

QString nameOfOp(const Model& model, OpId op) {
    const Graph& graph = *model.step.graph;
    const std::string path = model.names.shorten(graph.calls[graph.ops[op].call].path);
    return literal(path.empty() ? graph.ops[op].type : path + ": " + graph.ops[op].type);
}

QString sentenceOf(const Model& model, const Reason& reason) {
    return reason.op ? reason.opening() + ' ' + nameOfOp(model, reason.op) : reason.words;
}

}  // namespace tidemark
