#include "src/layout/dot_process.h"

#include <sstream>

#include "analysis/support/error.h"

namespace tidemark::layout {

DotProcess::DotProcess(std::string executable, std::chrono::milliseconds patience)
    : executable_(std::move(executable)), patience_(patience) {}

const Reply& DotProcess::layOut(const Request& request, const std::stop_token& stop) {
    std::ostringstream text;
    text << request;
    const std::string line = text.str();
    if (const auto known = replies_.find(line); known != replies_.end()) return known->second;
    try {
        if (!helper_) helper_.emplace(executable_);
        const auto [outcome, numbers] = helper_->ask(line, patience_, stop);
        if (outcome == ChildProcess::Outcome::TooSlow) refuse("Graphviz took too long to lay out this module");
        if (outcome == ChildProcess::Outcome::Ended) refuse("Graphviz failed to lay out this module");
        std::istringstream answer(numbers);
        Reply reply;
        if (!(answer >> reply) || reply.centres.size() != request.boxes.size() ||
            reply.curves.size() != request.links.size())
            refuse("the layout helper's answer is incomplete");
        return replies_[line] = std::move(reply);
    } catch (...) {
        helper_.reset();
        throw;
    }
}

}  // namespace tidemark::layout
