#include "analysis/options/option.h"

#include <fmt/format.h>

#include "analysis/support/error.h"
#include "analysis/support/text.h"

namespace tidemark {

std::string namesOfChoices(const SetupOption& option) {
    std::vector<std::string_view> names;
    for (const SetupOption::Named& choice : option.choices) names.emplace_back(choice.name);
    return fmt::to_string(fmt::join(names, ", "));
}

int SetupOption::choiceFor(const std::string& typed) const {
    std::string key = bareName(typed);
    for (const Alias& alias : aliases) {
        if (std::ranges::count(alias.words, key, bareName) == 0) continue;
        if (alias.name.empty()) refuse("'{}' is ambiguous: {}", typed, alias.why);
        key = bareName(alias.name);
        break;
    }
    const auto found = std::ranges::find_if(
        choices, [&](const Named& choice) { return key == bareName(choice.name) || key == bareName(choice.label); });
    if (found == choices.end()) refuse("'{}' is not one of {}", typed, namesOfChoices(*this));
    return static_cast<int>(found - choices.begin());
}

std::vector<int> SetupOption::choicesIn(const std::string& list) const {
    std::vector<int> found;
    for (std::size_t from = 0; from < list.size();) {
        const std::size_t end = std::min(list.find_first_of(",;", from), list.size());
        const std::string typed = list.substr(from, end - from);
        const std::string bare = bareName(typed);
        if (const auto preset = std::ranges::find(presets, bare, &Preset::name); preset != presets.end()) {
            for (const std::string& each : preset->names) found.push_back(choiceFor(each));
        } else if (!bare.empty() && bare != "none" && bare != "off") {
            found.push_back(choiceFor(typed));
        }
        from = end + 1;
    }
    return found;
}

std::string SetupOption::shown(const Setup& setup) const {
    Values values = write(setup);
    for (std::string& value : values) {
        if (!choices.empty()) value = choices[choiceFor(value)].label;
    }
    return fmt::to_string(fmt::join(values, "; "));
}

SetupOption countOption(int Setup::*field, int most, SetupOption option) {
    option.valueName = "N";
    option.read = [field, most](Setup& setup, const std::string& typed) {
        const bool off = Setup().*field == 0 && (squeezed(typed) == "0" || squeezed(typed) == "off");
        setup.*field = off ? 0 : static_cast<int>(parseCount(typed, most));
    };
    option.write = [field](const Setup& setup) {
        return setup.*field > 0 ? SetupOption::Values{std::to_string(setup.*field)} : SetupOption::Values();
    };
    option.reset = resetting(field);
    return option;
}

}  // namespace tidemark
