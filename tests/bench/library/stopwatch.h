#pragma once

#include <functional>
#include <map>
#include <optional>
#include <regex>
#include <string>

namespace tidemark::bench {

/// Figures to report beside the time, such as the number of plans found.
using Facts = std::map<std::string, double>;

/// Times features whose names match a pattern, and prints a line of JSON for each.
class Stopwatch {
public:
    Stopwatch(const std::string& pattern, int limitSeconds) : pattern_(pattern), limitSeconds_(limitSeconds) {}

    /// In a copy of the process, so that the work has its own peak memory and can be ended at the time limit.
    void time(const std::string& name, const std::function<void()>& work) const;
    void timeWithFacts(const std::string& name, const std::function<Facts()>& work) const;

    /// In this process, for work whose result later features need.
    template <class Work>
    auto keep(const std::string& name, Work work) const {
        std::optional<decltype(work())> result;
        const auto run = [&] {
            result.reset();
            result.emplace(work());
            return Facts();
        };
        if (wants(name)) report(name, run);
        return result ? std::move(*result) : work();
    }

private:
    bool wants(const std::string& name) const { return std::regex_search(name, pattern_); }
    static void report(const std::string& name, const std::function<Facts()>& work);

    std::regex pattern_;
    int limitSeconds_;
};

}  // namespace tidemark::bench
