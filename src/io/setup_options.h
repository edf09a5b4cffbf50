#pragma once

#include <string>
#include <utility>
#include <vector>

#include "analysis/step/setup.h"

namespace tidemark {

/// A setup as text: pairs of option name and value, such as ("optimizer", "adamw") or ("dim", "batch=8").
/// The command line, the window's own command line and plan files all use this one form.
using SetupOptions = std::vector<std::pair<std::string, std::string>>;

struct SetupOptionInfo {
    std::string name;
    std::string valueName;
    std::string help;
    bool repeatable = false;
};

const std::vector<SetupOptionInfo>& setupOptionList();

/// The default setup with the options applied in order. Throws InputError.
Setup parseSetup(const SetupOptions& options);
/// The same from another setup, whose frozen patterns any given ones replace.
Setup parseSetup(const SetupOptions& options, Setup setup);

SetupOptions optionsOf(const Setup& setup);

}  // namespace tidemark
