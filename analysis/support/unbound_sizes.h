#pragma once

#include <string>
#include <vector>

#include "analysis/support/error.h"

namespace tidemark {

/// Sizes that nothing but the user can give. Each name is a key for Setup::dims.
class UnboundSizes : public InputError {
public:
    UnboundSizes(const std::string& message, std::vector<std::string> names)
        : InputError(message), names(std::move(names)) {}

    std::vector<std::string> names;
};

/// Throws UnboundSizes, with a message that ends in the options to give.
[[noreturn]] inline void askForSizes(std::vector<std::string> names, std::string cause) {
    cause += "; give";
    for (const std::string& name : names) {
        const bool plain = name.find_first_of(" *()/&|;<>$") == std::string::npos;
        cause += plain ? fmt::format(" --dim {}=N", name) : fmt::format(" --dim '{}=N'", name);
    }
    throw UnboundSizes(cause, std::move(names));
}

}  // namespace tidemark
